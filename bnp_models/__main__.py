from bnp_models.command import run

raise SystemExit(run())
