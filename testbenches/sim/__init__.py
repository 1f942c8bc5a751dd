"""What runs inside the simulator's process: the cocotb drivers and the pyuvm environment."""
