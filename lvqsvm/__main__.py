"""``python -m lvqsvm``."""

from lvqsvm.cli.main import main

if __name__ == "__main__":
    main()
