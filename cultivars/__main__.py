from cultivars.cli import main

main()
