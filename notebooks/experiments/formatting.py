"""Numbers and confidence intervals as the book prints them."""


def format_number(value: object, spec: str) -> str:
    """Apply the format specification `spec`, with a typographic minus sign."""
    return format(value, spec).replace("-", "−")


def format_interval(
    estimate: float, low: float, high: float, spec: str, *, signed: bool = False
) -> str:
    """Return text such as "0.2 [−0.1, 0.5]". With `signed`, a positive estimate gets a "+"."""
    estimate_text = format_number(estimate, f"+{spec}" if signed else spec)
    low_text = format_number(low, spec)
    high_text = format_number(high, spec)
    return f"{estimate_text} [{low_text},\N{NO-BREAK SPACE}{high_text}]"
