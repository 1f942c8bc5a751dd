"""Builds a circuit of AND gates and registers, for a model checker.

As in the AIGER format, a signal is twice a node's number, plus one if it is inverted.
"""

from collections.abc import Iterable, Sequence

FALSE, TRUE = 0, 1


class Gates:
    def __init__(self) -> None:
        #: Each register's next value. All start at 0.
        self.following: dict[int, int] = {}
        self._inputs: list[int] = []
        self._gates: dict[tuple[int, int], int] = {}
        self._last = FALSE

    def free(self) -> int:
        """Return a new input, which may be anything on any clock."""
        self._inputs.append(self._new())
        return self._last

    def register(self) -> int:
        self.following[self._new()] = FALSE
        return self._last

    def both(self, a: int, b: int) -> int:
        high, low = max(a, b), min(a, b)
        if low == FALSE or high == low ^ 1:
            return FALSE
        if low in (TRUE, high):
            return high
        if (high, low) not in self._gates:
            self._gates[high, low] = self._new()
        return self._gates[high, low]

    def either(self, a: int, b: int) -> int:
        return self.both(a ^ 1, b ^ 1) ^ 1

    def any(self, signals: Iterable[int]) -> int:
        result = FALSE
        for signal in sorted(set(signals)):
            result = self.either(result, signal)
        return result

    def choose(self, condition: int, yes: int, no: int) -> int:
        if yes == no:
            return yes
        return self.either(self.both(condition, yes), self.both(condition ^ 1, no))

    def differ(self, a: int, b: int) -> int:
        return self.choose(a, b ^ 1, b)

    def add(self, a: Sequence[int], b: Sequence[int], carry: int) -> list[int]:
        """Return the sum's bits from the lowest, and then the carry."""
        bits = []
        for x, y in zip(a, b, strict=True):
            bits.append(self.differ(self.differ(x, y), carry))
            carry = self.choose(self.differ(x, y), carry, x)
        return [*bits, carry]

    def encode(self, output: int) -> bytes:
        """Return binary AIGER, which numbers the inputs first, then registers, then gates."""
        nodes = (FALSE, *self._inputs, *self.following, *self._gates.values())
        numbers = {node + sign: 2 * k + sign for k, node in enumerate(nodes) for sign in (0, 1)}
        sizes = len(self._inputs), len(self.following), len(self._gates)
        encoded = bytearray(b"aig %d %d %d 1 %d\n" % (sum(sizes), *sizes))
        for signal in (*self.following.values(), output):
            encoded += b"%d\n" % numbers[signal]
        for operands, gate in self._gates.items():
            low, high = sorted(numbers[operand] for operand in operands)
            for delta in (numbers[gate] - high, high - low):
                while delta > 0x7F:
                    encoded.append(delta & 0x7F | 0x80)
                    delta >>= 7
                encoded.append(delta)
        return bytes(encoded)

    def _new(self) -> int:
        self._last += 2
        return self._last
