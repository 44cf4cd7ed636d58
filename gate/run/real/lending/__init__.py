"""Lends one Compose stack to the processes of one user, one at a time.

Start reading at `messages`, which describes a loan. `lender` is the side that owns the stack, and `loan` the
side that borrows it. `channel` carries their messages over a Unix socket.
"""
