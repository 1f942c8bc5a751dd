"""Draws small netlists, many to one top, which takes one sample of its inputs a clock."""

import random
from dataclasses import dataclass

import numpy as np

INPUTS = "abcd"
WIDTHS = (1, 1, 2, 3, 5, 7, 8, 9, 16, 17, 31, 32, 33, 63, 64, 65, 100, 127, 128, 129, 200)
BINARY = "+ - * / % & | ^ ~^ == != === !== < <= > >= && || << >> <<< >>>".split()  # noqa: SIM905
UNARY = "- + ~ ! & | ^ ~^ ~& ~|".split()  # noqa: SIM905


@dataclass(frozen=True)
class Net:
    name: str
    bits: int


class Netlist:
    def __init__(self, rng):
        self.rng, self.lines, self.nets, self.sources = rng, [], [], {}
        for _ in range(4):
            bits = rng.choice(WIDTHS)
            self.wire(f"in[{rng.randrange(257 - bits)} +: {bits}]", bits)
        registers = [self.declare("reg", starts=rng.random() < 0.3) for _ in range(3)]
        shapes = (self.binary,) * 9 + (self.unary, self.unary, self.choice, self.case, self.joined)
        shapes += (self.memory, self.shift_register, self.selected, self.power, self.carry_chain)
        for _ in range(12):
            rng.choice(shapes)()
        for register in registers:
            self.write(register)
        self.shown = [*registers, *rng.sample(self.nets[7:], 7), self.ring()]

    def declare(self, kind, bits=None, starts=False):
        net = Net(f"n{len(self.lines)}", bits or self.rng.choice(WIDTHS))
        sign, start = self.rng.choice(("", "signed")), f" = {self.constant()}" * starts
        self.lines.append(f"{kind} {sign} [{net.bits - 1}:0] {net.name}{start};")
        self.nets.append(net)
        return net

    def wire(self, expression, bits=None):
        name = self.declare("wire", bits).name
        self.lines.append(f"assign {name} = {expression};")
        self.sources[name] = expression

    def constant(self):
        bits = self.rng.choice(WIDTHS)
        value = self.rng.choice((0, 1, 2, -1, 1 << bits - 1, self.rng.getrandbits(bits)))
        return f"{bits}'{self.rng.choice(('', 's'))}d{value % (1 << bits)}"

    def net(self):
        return self.rng.choice(self.nets).name

    def operand(self):
        return self.constant() if self.rng.random() < 0.1 else self.net()

    def arm(self):
        return "'bx" if self.rng.random() < 0.15 else self.operand()

    def bits(self, count):
        """Return a slice of a net, or of the inputs."""
        net = self.rng.choice([Net("in", 256), *(net for net in self.nets if net.bits >= count)])
        return f"{net.name}[{self.rng.randrange(net.bits - count + 1)} +: {count}]"

    def binary(self):
        op = self.rng.choice(BINARY)
        amount = self.bits(self.rng.choice((1, 3, 6, 7, 9)))
        a, b = self.net(), amount if op[:2] in ("<<", ">>") else self.operand()
        # 0 / 0 is X. Verilator makes it 1 where it sees that the operands are one, and else 0.
        is_same = self.sources.get(a, a) == self.sources.get(b, b)
        self.wire(f"{a} {op} {'in[6:0]' if op == '/' and is_same else b}")

    def unary(self):
        self.wire(f"{self.rng.choice(UNARY)}{self.net()}")

    def power(self):
        self.wire(f"2 ** {self.bits(4)}", 32)

    def choice(self):
        self.wire(
            f"{self.bits(1)} ? {self.operand()} : {self.bits(1)} ? {self.net()} : {self.net()}"
        )

    def joined(self):
        self.wire(f"{{{self.bits(3)}, {{5{{{self.bits(1)}}}}}, ~{self.net()}, 2'b10}}")

    def case(self):
        rng, is_one_hot = self.rng, self.rng.random() < 0.5
        bits = rng.choice((8, 70)) if is_one_hot else 3
        self.wire(
            f"{bits}'d3 >> {self.bits(1)} << {self.bits(3)} << {bits - 8}"
            if is_one_hot
            else self.bits(3),
            bits,
        )
        subject = f"n{len(self.lines)}_ap_CS_fsm"
        self.lines.append(f"wire [{bits - 1}:0] {subject} = {self.nets[-1].name};")
        labels = [
            1 << n + bits - 8 if is_one_hot else n for n in rng.sample(range(8), rng.randint(2, 6))
        ]
        arms = [(f"{bits}'d{label}", self.arm()) for label in labels] + [("default", self.arm())]
        name = self.declare("reg").name
        body = " ".join(f"{label}: {name} = {arm};" for label, arm in arms)
        self.lines.append(f"always @* case ({subject}) {body} endcase")

    def selected(self):
        """Verilog leaves a part that is half outside its vector to the tool, so none is."""
        bits = self.rng.choice((1, 4, 8, 70))
        self.wire(self.net(), 8 * bits + 8)
        step = self.rng.choice((1, bits))
        self.wire(f"{self.nets[-1].name}[{self.bits(3)} * {step} +: {bits}]", bits)

    def carry_chain(self):
        """A vector that feeds its own higher bits."""
        gates, first = self.bits(7), self.bits(1)
        name = self.declare("wire", 8).name
        self.lines.append(f"assign {name} = {{{name}[6:0] ^ {gates}, {first}}};")

    def array(self, shape, bits):
        name = f"m{len(self.lines)}"
        self.lines.append(f"reg [{bits - 1}:0] {name} {shape};")
        return name

    def memory(self):
        rng, bits = self.rng, self.rng.choice((8, 17, 64, 100))
        inner = f"[{self.bits(1)}]" * (rng.random() < 0.2)
        name = self.array("[0:7][0:1]" if inner else rng.choice(("[0:7]", "[5:0]", "[0:4]")), bits)
        if rng.random() < 0.3 and not inner:
            self.lines.append(f"initial {name}[1] <= {self.constant()};")
        self.wire(f"{name}[{self.bits(3)}]{inner}")
        writes = (
            f"if ({self.bits(1)}) {name}[{self.bits(3)}]{inner}{part} <= {self.operand()};"
            for part in rng.sample(("", "", "[7:2]"), rng.randint(1, 2))
        )
        self.lines.append(f"always @(posedge ap_clk) begin {' '.join(writes)} end")

    def shift_register(self):
        words = self.rng.choice((5, 8))
        name = self.array(f"[0:{words - 1}]", self.rng.choice(WIDTHS))
        self.wire(f"{name}[{self.bits(3)}]")
        self.lines.append(
            f"always @(posedge ap_clk) if ({self.bits(1)}) begin {name}[0] <= {self.net()}; "
            f"for (int i = 1; i < {words}; i++) {name}[i] <= {name}[i - 1]; end"
        )

    def ring(self):
        """Registers and a memory, each with an enable of its own, that feed each other."""
        bits = self.rng.choice(WIDTHS)
        word = f"{self.array('[0:1]', bits)}[{self.bits(1)}]"
        registers = [self.declare("reg", bits) for _ in range(self.rng.randint(1, 3))]
        names = [register.name for register in registers] + [word] * self.rng.randint(0, 1)
        for name, source in zip(names, (*names[1:], names[0]), strict=True):
            update = f"if ({self.bits(2)}) {name} <= {source} + {self.bits(3)};"
            self.lines.append(f"always @(posedge ap_clk) {update}")
        return registers[0]

    def write(self, register):
        rng, name = self.rng, register.name
        place = rng.choice(("", "", "", f"[{self.bits(2)}]" * (register.bits in (3, 8, 64))))
        if place and register.bits > 4:
            place = f"[{self.bits((register.bits - 1).bit_length())}]"
        if register.bits > 8 and rng.random() < 0.3:
            place = f"[{self.bits(2)} +: 5]"
        body = rng.choice(
            (
                f"{name} <= {self.net()};",
                f"if ({self.bits(1)}) {name}{place} <= {self.operand()};",
                f"if ({self.bits(1)}) {name} <= {name} + 1; "
                f"else if ({self.bits(1)}) {name} <= {self.arm()};",
            )
        )
        reset = rng.choice(("", "", f"if (ap_rst) {name} <= {self.constant()}; else "))
        self.lines.append(f"always @(posedge ap_clk) {reset}begin {body} end")


def drawn_top(folder, seed, count):
    """Write a top with `count` netlists, each with an output of its own."""
    rng, ports, bodies = random.Random(seed), [], []
    for number in range(count):
        netlist = Netlist(rng)
        ports.append(f"output [{sum(net.bits for net in netlist.shown) - 1}:0] y{number}")
        shown = f"assign y{number} = {{{', '.join(net.name for net in netlist.shown)}}};"
        bodies.append("\n".join(["if (1) begin", *netlist.lines, shown, "end"]))
    folder.mkdir()
    (folder / "drawn.sv").write_text(
        f"module drawn (input ap_clk, ap_rst, input [63:0] {', '.join([*INPUTS, *ports])});\n"
        f"wire [255:0] in = {{{', '.join(INPUTS)}}};\n" + "\n".join(bodies) + "\nendmodule\n"
    )
    return folder


def samples(seed, count=400):
    """Each input often stays as it is, so that a group that is wrongly skipped shows."""
    rng, arrays = random.Random(seed), {}
    for name in INPUTS:
        values = [0]
        for _ in range(count):
            one_bit = 1 << rng.randrange(64)
            changes = (rng.getrandbits(64), values[-1] ^ one_bit, 0, 2**64 - 1, one_bit)
            values.append(rng.choices((values[-1], *changes), (14, 4, 3, 1, 1, 1))[0])
        arrays[name] = np.array(values, np.uint64)
    return arrays
