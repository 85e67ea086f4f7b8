"""`python -m rsvr` runs the command line."""

if __name__ == "__main__":
    from rsvr.service.cli import main

    main()
