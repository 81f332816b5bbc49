"""Which row follows which, by which action, and which rows are no transitions.

What the file states comes first, then what the rows show, and a name last. Dropping a true row could turn a world with
a flaw into a verified one, so a reading that drops or shifts rows must beat the plain one clearly.
"""
