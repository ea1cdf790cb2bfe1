from barkid.cli import main

main()
