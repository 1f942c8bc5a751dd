"""The sparse engine: C++ from Yosys's netlist, which evaluates only logic whose inputs changed.

generator.py has the steps: edits, netlist, circuit, schedule and program.
"""
