from stream_sim.cli import main

main()
