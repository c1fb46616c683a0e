"""The kinds of conditional distribution that a variable may have given its parents, and their M-steps.

EM passes three vectors around:

    parameters --to_cells--> cells --E-step, in the kernel--> expected counts --m_step--> parameters

*Cells* are the entries of every variable's conditional probability table (CPT), end to end. *Counts* are the sufficient
statistics, one for each cell. *Parameters* are whatever a kind is free to choose; for a plain table they are its cells.
"""
