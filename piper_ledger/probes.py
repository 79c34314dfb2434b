"""What another package needs in order to add a type of probe.

Unlike the client, this is for the scheduler's environment, and loads the rest of the product.
"""

from ledger.kinds.probe_settings import ProbeSettings
from resolvers.probes.catalog import ProbeType
from resolvers.probes.readings import Reading, Sample, Unreachable, Window

__all__ = ["ProbeSettings", "ProbeType", "Reading", "Sample", "Unreachable", "Window"]
