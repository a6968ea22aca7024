"""Numbers, for people."""


def count(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def size(number: int) -> str:
    for power, unit in ((30, "GiB"), (20, "MiB"), (10, "KiB")):
        if number >> power:
            return f"{number / (1 << power):.1f}".removesuffix(".0") + f" {unit}"
    return count(number, "byte")
