"""The programs that `bittrue export` copies beside its vectors. They run on the board."""
