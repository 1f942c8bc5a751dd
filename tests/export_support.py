"""The files of the example export, and ways to lay them out."""

import json
import zipfile

from support import GAIN

from bittrue.testbenches.design.options import Options
from bittrue.testbenches.readers.reader import read_export

VERILOG = {path.name: path.read_text() for path in (GAIN / "syn" / "verilog").iterdir()}
DATA_JSON = (GAIN / "solution1_data.json").read_text()
COMMENT = "".join(
    line for line in VERILOG["gain_control_s_axi.v"].splitlines(True) if line[:2] == "//"
)
UNCOMMENTED = VERILOG | {
    "gain_control_s_axi.v": "".join(
        line for line in VERILOG["gain_control_s_axi.v"].splitlines(True) if line[:2] != "//"
    )
}
KERNEL_XML = """<root><kernel name="gain"><args>
<arg name="src" port="M_AXI_GMEM" type="short*"/><arg name="dst" port="M_AXI_GMEM" type="void*"/>
<arg name="factor" port="S_AXI_CONTROL" type="short"/>
<arg name="n" port="S_AXI_CONTROL" type="uint"/>
</args></kernel></root>"""
CSYNTH_XML = """<profile><UserAssignments><TopModelName>gain</TopModelName></UserAssignments><Args>
<Arg ArgName="samples" srcType="ap_int&lt;16&gt;*"><hwRefs>
<hwRef type="interface" interface="m_axi_gmem" name=""/>
<hwRef type="register" interface="s_axi_control" name="src_1"/></hwRefs></Arg></Args></profile>"""


def under(folder, files=VERILOG):
    return {f"{folder}/{name}": text for name, text in files.items()}


def write(path, files):
    if path.suffix.lower() in (".zip", ".xo"):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return path
    path.mkdir()
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(path, **options):
    return read_export(path, Options(**options))


def register_map(export):
    return {
        argument.rtl_name: (argument.way_in.offset, argument.way_in.bits)
        for argument in export.arguments
    }


# An export with an argument of each C type. It picks fields and lanes out by hand-counted bits.
SHAPES = """
module shapes (
    input ap_clk, input ap_rst, input ap_start, output reg ap_done, output ap_idle, output ap_ready,
    input [47:0] wide, input [63:0] z, input [63:0] lanes, input [15:0] h,
    input [7:0] grid_0_0, grid_0_1, grid_0_2, grid_1_0, grid_1_1, grid_1_2,
    output [1:0] row_0_address0, output row_0_ce0, input [7:0] row_0_q0,
    output [1:0] row_1_address0, output row_1_ce0, input [7:0] row_1_q0,
    output [11:0] third, output [31:0] imaginary, output [15:0] lane, output [15:0] minus_h,
    output [7:0] picked_0, picked_1, picked_2
);
  always @(posedge ap_clk) ap_done <= !ap_rst && ap_start && !ap_done;
  assign {ap_idle, ap_ready} = {!ap_start, ap_done};
  assign {row_0_address0, row_0_ce0, row_1_address0, row_1_ce0} = {2'd1, ap_start, 2'd2, ap_start};
  assign {third, imaginary, lane, minus_h} = {wide[35:24], z[63:32], lanes[31:16], h ^ 16'h8000};
  assign {picked_0, picked_1, picked_2} = {grid_1_0, row_0_q0, row_1_q0};
endmodule
"""
TYPES = {
    "wide": "ap_fixed<12, 4, AP_TRN, AP_WRAP, 0>*",
    "z": "std::complex<float>",
    "lanes": "vector<short, 4>&",
    "h": "half",
    "grid": "unsigned char*",
    "row": "unsigned char*",
    "third": "ap_fixed<12, 4, AP_TRN, AP_WRAP, 0>&",
    "imaginary": "float&",
    "lane": "short&",
    "minus_h": "half&",
    "picked": "unsigned char*",
}
PORTS = {
    "grid": [f"grid_{row}_{column}" for row in (0, 1) for column in (0, 1, 2)],
    "row": ["row_0_q0", "row_1_q0"],
    "picked": ["picked_0", "picked_1", "picked_2"],
}


def shapes(tmp_path, row="array_partition -type cyclic -factor 2"):
    arguments = {
        name: {
            "index": index,
            "srcType": c_type,
            "hwRefs": [{"type": "port", "name": port} for port in PORTS.get(name, [name])],
        }
        for index, (name, c_type) in enumerate(TYPES.items())
    }
    directives = (
        'set_directive_array_reshape -type complete -dim 0 "shapes" wide\n'
        'set_directive_array_partition -type complete -dim 0 "shapes" grid\n'
        f'set_directive_{row} "shapes" row\n'
    )
    report = json.dumps({"Top": "shapes", "Args": arguments})
    files = {"syn/verilog/shapes.v": SHAPES, "s_data.json": report, "directives.tcl": directives}
    return write(tmp_path / "solution", files)
