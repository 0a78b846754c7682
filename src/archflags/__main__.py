from archflags.cli.main import main

main()
