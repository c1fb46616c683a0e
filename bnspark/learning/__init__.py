"""The EM algorithm. It sees an E-step function and a parameter space, and knows neither cases nor engines.

Start at `em.py`. Beside it are the stopping rule (`convergence`), `acceleration`, `restarts`, and `monte_carlo` for an
E-step that samples.
"""
