"""The `import_path` for a Serve config: `serve_app.deploy.entry:build`."""

from typing import Any

from serve_app.config_loader import check_settings, warn_if_open
from serve_app.deploy.app import build_app
from serve_app.deploy.resources import plan_stages
from serve_app.models.catalog import open_models
from serve_app.telemetry.logs import start_logging


def build(args: dict[str, Any]) -> Any:
    """`args` are the settings. A stage gets a GPU only by its `gpu_share`: none may be up yet."""
    return _build(args, is_charts=False)


def build_for_chart(args: dict[str, Any]) -> Any:
    """Internal. The replica counts are not among `args`, whose change restarts every replica."""
    return _build(args, is_charts=True)


def _build(args: dict[str, Any], is_charts: bool) -> Any:
    settings = check_settings(args)
    warn_if_open(settings)
    start_logging(settings.telemetry, {"stage": "build"})
    models = open_models(settings.models, is_patient=True)  # Serve gives up on a failed build.
    plans = plan_stages(settings, models, cores=None, has_gpu=False)
    return build_app(settings, plans, is_charts)
