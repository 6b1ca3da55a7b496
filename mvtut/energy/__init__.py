"""Energy-based models: gated MRFs and RBMs, their samplers and learning."""

from mvtut.energy.ais import log_partition
from mvtut.energy.fitting import fit
from mvtut.energy.fpcd import Learning
from mvtut.energy.gated import KINDS, GatedEnergy, gated_energy
from mvtut.energy.hmc import HMC, Energy
from mvtut.energy.rbm import BinaryRBM

__all__ = [
    "HMC",
    "KINDS",
    "BinaryRBM",
    "Energy",
    "GatedEnergy",
    "Learning",
    "fit",
    "gated_energy",
    "log_partition",
]
