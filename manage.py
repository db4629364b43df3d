#!/usr/bin/env python
"""Django's management commands, on the console's settings."""

from console.manage import main

if __name__ == "__main__":
    main()
