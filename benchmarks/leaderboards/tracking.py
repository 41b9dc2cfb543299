"""Weights & Biases, only on request."""

import importlib.util
from pathlib import Path
from typing import TYPE_CHECKING

from ...datamodules.common.errors import UserError

if TYPE_CHECKING:
    from lightning.pytorch.loggers import WandbLogger

    from ..metrics.result_file import Result


def wandb_logger(project: str, folder: Path) -> "WandbLogger":
    if importlib.util.find_spec("wandb") is None:
        raise UserError("--wandb needs the wandb package: pip install wandb")
    import wandb

    try:
        wandb.login()  # now, and not after hours of work
    except wandb.Error as error:
        raise UserError(f"--wandb cannot log in ({error}); run `wandb login`, or set WANDB_MODE=offline") from error
    from lightning.pytorch.loggers import WandbLogger

    folder.mkdir(parents=True, exist_ok=True)
    return WandbLogger(project=project, name=folder.resolve().name, save_dir=folder)


def log_results(logger: "WandbLogger", results: dict[Path, "Result"]) -> None:
    """Each result's metrics and example overlays, and each board as a table."""
    from ..metrics.examples import examples_folder
    from ..metrics.result_file import file_name
    from .ranking import rank
    from .tables import figure_table

    for path, result in results.items():
        prefix = f"{path.parent.parent.name}/{path.parent.name}/{file_name(result['model'])}"
        values = {f"{prefix}/{name}": figure["value"] for name, figure in result["metrics"].items()}
        logger.log_metrics({name: value for name, value in values.items() if value is not None})
        if pictures := sorted(examples_folder(path).glob("*-map*.jpg")):
            logger.log_image(f"{prefix}/examples", list(map(str, pictures)), caption=[p.stem for p in pictures])
    for board in rank(list(results.values())):
        headings, rows = figure_table([board])
        logger.log_table(f"leaderboard-{board.anchor}", headings, rows)
    logger.experiment.finish()
