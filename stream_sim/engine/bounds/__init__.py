"""Lower bounds on the latency and energy of every plan."""

from stream_sim.engine.bounds.bound import both_bounds as both_bounds
from stream_sim.engine.bounds.bound import lower_bound as lower_bound
from stream_sim.engine.bounds.model import Bound as Bound
from stream_sim.engine.bounds.model import Limit as Limit
