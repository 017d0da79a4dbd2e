"""What a command does with its shapes: its settings, the files it reads and the files it writes.

A job is plain data, so a folder run can send it to other processes and tell when it has changed.
"""
