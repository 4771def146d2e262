from fsspark.cli import main

raise SystemExit(main())
