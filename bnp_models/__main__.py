from bnp_models.command import main

raise SystemExit(main())
