"""Recipes for the faults that have a place in time."""

from dubjudge.faults import local_edits, local_overload, local_ticks
from dubjudge.faults.recipe import Recipe

RECIPES: tuple[Recipe, ...] = (
    Recipe("click", "impulse", local_ticks.add_impulses),
    Recipe("click", "burst", local_ticks.add_bursts),
    Recipe("click", "pop", local_ticks.add_pops),
    Recipe("click", "dc_step", local_ticks.add_steps),
    Recipe("dropout", "muted", local_edits.mute),
    Recipe("dropout", "ducked", local_edits.duck),
    Recipe("dropout", "room_tone", local_edits.replace_with_room_tone),
    Recipe("clipping", "hard", local_overload.clip_hard),
    Recipe("clipping", "saturated", local_overload.saturate),
    Recipe("clipping", "stretch", local_overload.clip_stretch),
    Recipe("stutter", "inserted_loop", local_edits.insert_loop),
    Recipe("stutter", "stuck_buffer", local_edits.overwrite_with_loop),
    Recipe("stutter", "false_starts", local_edits.insert_false_starts),
    Recipe("repeated_words", "word", local_edits.repeat_word),
    Recipe("repeated_words", "phrase_after_gap", local_edits.repeat_phrase),
    Recipe("cut_off", "truncated", local_edits.truncate),
    Recipe("cut_off", "faded_to_room_tone", local_edits.fade_to_room_tone),
    Recipe("cut_off", "late_entry", local_edits.cut_start),
)
