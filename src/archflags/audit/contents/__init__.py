"""What is inside the things that people ship: folders, archives, packages and images.

Each becomes a `Tree` of files. An archive is never extracted under its members' names: `store`
lists it, and copies what the audit may read to scratch files that it names itself.
"""
