from validation.breaks import Break

BREAKS: list[Break] = []
