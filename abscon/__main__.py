from abscon.cli.main import main

main()
