"""Checks for the miniature tree's wheel."""

from typing import Any, Callable

from harness import Wrong, expect, main, pattern

CPU = -1


def demo() -> Any:
    import tfrevive_demo

    return tfrevive_demo


def imports() -> str:
    info = demo().build_info()
    return f"Host code by GCC {info['host_gcc']}, CUDA code through GCC {info['nvcc_gcc']}."


def card() -> int:
    cards = demo().open_cards()
    if not cards:
        raise Wrong("It created no GPU device.")
    return int(min(cards))


def train(device: int) -> Any:
    """Fit y = 2x + 1 by gradient descent."""
    inputs = [[step / 8 - 1, 1.0] for step in range(17)]
    transposed = [list(column) for column in zip(*inputs)]
    weights = [[0.0], [0.0]]
    for _ in range(100):
        outputs = demo().matmul(inputs, weights, device)
        errors = [[y - (2 * x + 1)] for (y,), (x, _) in zip(outputs, inputs)]
        slopes = demo().matmul(transposed, errors, device)
        weights = [[weight - 0.03 * slope] for (weight,), (slope,) in zip(weights, slopes)]
    return weights


def product(device: int) -> Any:
    return demo().matmul(pattern(48, 64), pattern(64, 32), device)


def convolution(device: int) -> Any:
    return demo().convolve(pattern(24, 24), pattern(3, 3), device)


def like_cpu(compute: Callable[[int], Any]) -> Callable[[], str]:
    return lambda: expect(compute(card()), compute(CPU))


SQUARE, WINDOW = [[1, 2, 3], [4, 5, 6], [7, 8, 9]], [[1, 2], [3, 4]]

if __name__ == "__main__":
    main(
        {
            "import": imports,
            "matmul": lambda: expect(demo().matmul(WINDOW, [[5, 6], [7, 8]]), [19, 22, 43, 50]),
            "convolution": lambda: expect(demo().convolve(SQUARE, WINDOW), [37, 47, 67, 77]),
            "fit": lambda: expect(train(CPU), [2, 1]),
            "device": lambda: f"Device {card()}.",
            "card-matmul": like_cpu(product),
            "card-convolution": like_cpu(convolution),
            "card-training": like_cpu(train),
        }
    )
