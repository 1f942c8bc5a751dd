"""A report as JUnit XML."""

import re
from xml.etree import ElementTree

from bittrue.testbenches.run.report import BenchReport, Report

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def to_junit(report: Report) -> str:
    root = ElementTree.Element("testsuites", name="bittrue")
    for bench in report.benches:
        suite = ElementTree.SubElement(root, "testsuite", name=bench.name)
        _add_properties(suite, report, bench)
        for case in bench.cases:
            attributes = {
                "classname": bench.name,
                "name": case.name,
                "time": f"{case.sim_seconds:.4f}",
            }
            element = ElementTree.SubElement(suite, "testcase", attributes)
            if case.failure:
                text = case.failure.describe()
                summary = {"type": case.failure.kind, "message": text.splitlines()[0]}
                ElementTree.SubElement(element, "failure", summary).text = text
        if bench.problem:
            element = ElementTree.SubElement(
                suite, "testcase", classname=bench.name, name="compared"
            )
            ElementTree.SubElement(element, "failure", message=bench.problem)
        if bench.remarks:
            ElementTree.SubElement(suite, "system-out").text = "\n".join(bench.remarks)
    for element in (root, *root):
        element.set("tests", str(len(element.findall(".//testcase"))))
        element.set("failures", str(len(element.findall(".//failure"))))
        element.set("errors", "0")
    ElementTree.indent(root)
    text = ElementTree.tostring(root, "unicode")
    return '<?xml version="1.0" encoding="utf-8"?>\n' + _NOT_XML.sub("\ufffd", text) + "\n"


def _add_properties(suite: ElementTree.Element, report: Report, bench: BenchReport) -> None:
    facts = {
        **(vars(bench.evidence) if bench.evidence else {}),
        **report.tools,
        "seed": report.seed,
    }
    if known := {name: value for name, value in facts.items() if value is not None}:
        properties = ElementTree.SubElement(suite, "properties")
        for name, value in known.items():
            ElementTree.SubElement(properties, "property", name=name, value=str(value))
