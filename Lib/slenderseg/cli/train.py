"""Train or fine-tune a model. Run the same command again to go on after a stop."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path

from slenderseg import api
from slenderseg.cli import console

_SHIPPED = "default"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("task", choices=["cartilage", "nerves"])
    parser.add_argument(
        "data", type=Path, metavar="DATA", help="a labelled data set; for nerves also the word simulated"
    )
    console.add_output(parser, "RUN")
    console.add_device(parser)
    add = parser.add_argument
    add("--preset", choices=["default", "paper"], help="the size of a new network")
    add("--start-from", type=Path, metavar="MODEL", help=f"fine-tune this model; '{_SHIPPED}' is the shipped one")
    add("--steps", type=int, metavar="N", help="(%(default)s)")
    add("--locator-steps", type=int, metavar="N", help="of the first stage (2000; 0 when fine-tuning)")
    add("--refiner-steps", type=int, metavar="N", help="of the fine pass (as many as --steps)")
    add("--batch-size", type=int, metavar="N", help="(1 CT, or 8 crops of frames)")
    add("--learning-rate", type=float, metavar="X", help="(one that suits the network; 0.0005 when fine-tuning)")
    add("--seed", type=int, metavar="N", help="(%(default)s)")
    add("--validate", nargs="+", metavar="CASE", help="hold out and score these cases, or for nerves these people")
    add(
        "--phantoms", type=int, metavar="N", help="mix in this many procedural chests or simulated frames (%(default)s)"
    )
    add("--no-augment", dest="augment", action="store_false", help="show the cases as they are")
    add("--implants", action="store_true", help="draw tubes and metal into some of the CTs")
    add("--workers", type=int, metavar="N", help="processes that prepare samples (%(default)s)")
    add("--checkpoint-every", type=int, metavar="N", help="steps (%(default)s)")
    add("--pack-only", action="store_true", help="write RUN/packs and stop, to train on another machine")
    add("--without", nargs="+", choices=["tda", "tea"], help="leave these parts out of a new NerveFormer")
    add("--encoder", metavar="RESNET", help="for NerveFormer's paper preset: a file, a Hugging Face name, or none")
    console.add_alone(parser)
    parser.set_defaults(**vars(api.TrainingSettings(progress_bar=True)))


def run(options: Namespace) -> int:
    from slenderseg.networks.model_file import DEFAULT_CARTILAGE_MODEL
    from slenderseg.networks.nerve_model_file import DEFAULT_NERVE_MODEL

    values = {field.name: getattr(options, field.name) for field in fields(api.TrainingSettings)}
    values |= {"validate": tuple(options.validate), "without": tuple(options.without)}
    values["distributed"] = console.shares_work(options)
    if options.start_from == Path(_SHIPPED):
        values["start_from"] = DEFAULT_NERVE_MODEL if options.task == "nerves" else DEFAULT_CARTILAGE_MODEL
    settings = api.TrainingSettings(**values)
    print(
        api.train(options.task, options.data, options.output, settings, pack_only=options.pack_only, progress=_packing)
    )
    return 0


def _packing(step: str, share: float) -> None:
    """Lightning draws the bar for training itself."""
    if not step.startswith("Training"):
        console.show_progress(step, share)
