"""`memstream eval`."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer
from pydantic import BaseModel

from ..console import print_table
from ..local.servers import Broker
from .environment import App, Environment
from .local import BrokerOption
from .options import AsJson

app = App(no_args_is_help=True, help="Measure quality on a labelled file.")

DataFile = Annotated[Path, typer.Argument(metavar="FILE", help="JSON Lines, in the format that the docs give.")]


@app.command()
def recall(
    env: Environment,
    path: DataFile,
    ablate: Annotated[bool, typer.Option("--ablate", help="Also measure with each signal switched off.")] = False,
    broker: BrokerOption = Broker.KAFKA,
    as_json: AsJson = False,
) -> None:
    """Evidence recall at 5, 10 and 20, through a throwaway stack and its search route."""
    from ..evaluation.recall import Recall, evaluate, read_conversations
    from ..local.stack import throwaway_stack

    conversations = read_conversations(path)
    with throwaway_stack(env.overrides(), broker) as stack:
        figures = asyncio.run(evaluate(conversations, stack.settings, ablate=ablate))
    if as_json:
        print(figures.model_dump_json())
        return
    runs = {"events": figures, "all kinds": figures.all_kinds}
    runs |= {f"events, without {signal}": run for signal, run in figures.without.items()}
    rows = [[name, *(f"{getattr(run, at):.3f}" for at in Recall.model_fields)] for name, run in runs.items()]
    title = f"{figures.questions:,} questions on {figures.turns:,} turns"
    print_table(title, ["search", "recall@5", "recall@10", "recall@20"], rows)


@app.command()
def relevance(env: Environment, path: DataFile, broker: BrokerOption = Broker.KAFKA, as_json: AsJson = False) -> None:
    """What `only_relevant` costs in recall, and how often it gives nothing to a user whom a question is not about."""
    from ..evaluation.recall import read_conversations
    from ..evaluation.relevance import check_several, evaluate
    from ..local.stack import throwaway_stack

    check_several(conversations := read_conversations(path))
    with throwaway_stack(env.overrides(), broker) as stack:
        _show(asyncio.run(evaluate(conversations, stack.settings)), path, as_json)


@app.command()
def sharing(env: Environment, path: DataFile, broker: BrokerOption = Broker.KAFKA, as_json: AsJson = False) -> None:
    """What search and context find when `also` adds another user, whichever of the two has the answer."""
    from ..evaluation.recall import read_conversations
    from ..evaluation.relevance import check_several
    from ..evaluation.sharing import Conversation, evaluate
    from ..local.stack import throwaway_stack

    conversations = read_conversations(path, Conversation)
    check_several(conversations)
    with throwaway_stack(env.overrides(), broker) as stack:
        figures = asyncio.run(evaluate(conversations, stack.settings))
    if as_json:
        print(figures.model_dump_json())
        return
    runs = {"the user, alone": figures.alone, "the user": figures.own, "the other": figures.shared}
    rows = [[name, run.recall_at_10, *run.key_words.values()] for name, run in runs.items()]
    columns = ["who has the answer", "recall@10", *(f"key words in {budget:,}" for budget in figures.alone.key_words)]
    print_table(f"{figures.questions:,} questions", columns, rows)


@app.command()
def context(
    env: Environment,
    path: DataFile,
    max_tokens: Annotated[
        list[int] | None, typer.Option(min=1, max=200_000, help="Repeat it for several. [default: 500 and 2000]")
    ] = None,
    pool: Annotated[bool, typer.Option("--pool", help="Send all the lines as one user.")] = False,
    requests: Annotated[Path | None, typer.Option(help="For a file of preferences: what is said between them.")] = None,
    broker: BrokerOption = Broker.KAFKA,
    as_json: AsJson = False,
) -> None:
    """How many of an answer's key words a context holds, through a throwaway stack and its context route."""
    from ..evaluation.context import evaluate, read_histories
    from ..local.stack import throwaway_stack

    histories = read_histories(path, requests, pool=pool)
    with throwaway_stack(env.overrides(), broker) as stack:
        figures = asyncio.run(evaluate(histories, stack.settings, max_tokens or [500, 2_000]))
    if as_json:
        print(figures.model_dump_json())
        return
    rows = [[f"context, {at.max_tokens:,}", f"{at.key_words:.3f}", at.mean_tokens, at.p95_ms] for at in figures.budgets]
    title = f"{figures.questions:,} questions on {figures.turns:,} turns"
    print_table(title, ["read", "key words", "tokens", "p95, ms"], [*rows, ["search", "", "", figures.search_p95_ms]])


@app.command()
def facts(
    env: Environment,
    path: DataFile,
    draw: Annotated[int, typer.Option(min=0, help="Also show this many memories, drawn at random.")] = 0,
    broker: BrokerOption = Broker.KAFKA,
    as_json: AsJson = False,
) -> None:
    """How many of the key words the memories hold, and in how many words, through a throwaway stack."""
    from ..evaluation.facts import evaluate, read_samples
    from ..local.stack import throwaway_stack

    samples = read_samples(path)
    with throwaway_stack(env.overrides(), broker) as stack:
        figures = asyncio.run(evaluate(samples, stack.settings, draw))
    if as_json:
        print(figures.model_dump_json())
        return
    if figures.drawn:
        print_table(
            "Memories", ["category", "memory", "source"], ([m.category, m.content, m.source] for m in figures.drawn)
        )
    rows = [[name, round(value, 3)] for name, value in figures if isinstance(value, int | float)]
    print_table(path.name, ["measure", "value"], [*rows, *sorted(figures.categories.items())])


@app.command()
def updates(
    env: Environment,
    path: DataFile,
    chat: Annotated[bool, typer.Option("--chat", help="Say the statements in chat, and not by `remember`.")] = False,
    broker: BrokerOption = Broker.KAFKA,
    as_json: AsJson = False,
) -> None:
    """Whether a later statement is merged, supersedes or stands apart, through a throwaway stack with no LLM."""
    from ..evaluation.datasets import read_dataset
    from ..evaluation.updates import Pair, evaluate
    from ..local.stack import throwaway_stack

    pairs = read_dataset(path, Pair)
    with throwaway_stack(env.overrides() | {"LLM_MODEL_NAME": ""}, broker) as stack:
        figures = asyncio.run(evaluate(pairs, stack.settings, "chat" if chat else "remember"))
    if as_json:
        print(figures.model_dump_json())
        return
    mistakes = [[m.earlier, m.later, m.label, m.outcome] for m in figures.mistakes]
    print_table("Mistakes", ["earlier", "later", "label", "outcome"], mistakes)
    rows = [
        ["right", f"{figures.accuracy:.3f}"],
        *([f"right, of {label}", f"{right:.3f}"] for label, right in figures.right_by_label.items()),
        ["compatible, but merged or retired", f"{figures.compatible_lost:.3f}"],
        ["flagged", figures.flagged],
    ]
    print_table(f"{path.name}: {figures.pairs:,} pairs", ["measure", "value"], rows)


@app.command()
def segmentation(env: Environment, path: DataFile, as_json: AsJson = False) -> None:
    """Pk, WindowDiff and F1 of chain-break."""
    from ..evaluation.segmentation import evaluate

    _show(evaluate(path, env.settings), path, as_json)


@app.command()
def summaries(env: Environment, path: DataFile, as_json: AsJson = False) -> None:
    """ROUGE of the summaries and topics that are made with no LLM."""
    from ..evaluation.summaries import evaluate

    _show(evaluate(path, env.settings), path, as_json)


@app.command()
def triples(env: Environment, path: DataFile, as_json: AsJson = False) -> None:
    """Precision and recall of the triples that are found with no LLM."""
    from ..evaluation.triples import evaluate

    _show(evaluate(path, env.settings), path, as_json)


def _show(figures: BaseModel, path: Path, as_json: bool) -> None:
    if as_json:
        print(figures.model_dump_json())
    else:
        rows = [[name, round(value, 3)] for name, value in figures if value is not None]
        print_table(path.name, ["measure", "value"], rows)
