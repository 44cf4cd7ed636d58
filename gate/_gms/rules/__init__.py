"""The rules of single aspects, one module a subject. Importing a module registers its rules."""
