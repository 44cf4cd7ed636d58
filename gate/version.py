"""The gate's version, in a module that the build and every layer can read without importing the rest."""

__version__ = "0.2.0"
