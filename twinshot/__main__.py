from twinshot.cli import main

main(prog_name="twinshot")
