from abs_otel.cli.main import main

main()
