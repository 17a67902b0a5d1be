"""Moved. This file goes once its importers have followed."""

# ruff: noqa
# fmt: off
from dubjudge.faults.sustained import Array as Array  # FORWARD
from dubjudge.faults.sustained import Damage as Damage  # FORWARD
from dubjudge.faults.sustained import OVERLAP as OVERLAP  # FORWARD
from dubjudge.faults.sustained import _hop as _hop  # FORWARD
from dubjudge.faults.sustained import _window as _window  # FORWARD
from dubjudge.faults.sustained import _stft as _stft  # FORWARD
from dubjudge.faults.sustained import _istft as _istft  # FORWARD
from dubjudge.faults.sustained import _with_guessed_phase as _with_guessed_phase  # FORWARD
from dubjudge.faults.sustained import _griffin_lim as _griffin_lim  # FORWARD
from dubjudge.faults.sustained import _mel_inversion as _mel_inversion  # FORWARD
from dubjudge.faults.sustained import _robot as _robot  # FORWARD
from dubjudge.faults.sustained import _lpc_vocoder as _lpc_vocoder  # FORWARD
from dubjudge.faults.sustained import _phase_smear as _phase_smear  # FORWARD
from dubjudge.faults.sustained import through_codec as through_codec  # FORWARD
from dubjudge.faults.sustained import _starved_opus as _starved_opus  # FORWARD
from dubjudge.faults.sustained import _starved_mp3 as _starved_mp3  # FORWARD
from dubjudge.faults.sustained import _bit_crush as _bit_crush  # FORWARD
from dubjudge.faults.sustained import _spectral_holes as _spectral_holes  # FORWARD
from dubjudge.faults.sustained import _musical_noise as _musical_noise  # FORWARD
from dubjudge.faults.sustained import _matched as _matched  # FORWARD
from dubjudge.faults.sustained import _resynthesis as _resynthesis  # FORWARD
from dubjudge.faults.sustained import RECIPES as RECIPES  # FORWARD
