"""What Prometheus is told of models, wherever they are used."""

from prometheus_client import Counter

from .models.base import Usage

provider_errors = Counter(
    "antiphon_provider_errors", "Requests to a model that failed or stalled.", ["job"]
)
_tokens = Counter("antiphon_tokens", "Tokens that models read and wrote.", ["model", "kind"])

for job in ("language", "transcription", "synthesis", "turn", "upstream"):
    provider_errors.labels(job)  # a series that begins at 0 shows its first error as a rise


def count_tokens(model: str, usage: Usage) -> None:
    _tokens.labels(model, "input").inc(max(0, usage.input_tokens))
    _tokens.labels(model, "output").inc(max(0, usage.output_tokens))
