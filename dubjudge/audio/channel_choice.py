"""Which channels of a stream hold the dialogue: as the user says, or as the file makes plain."""

from dubjudge.audio.survey import Mix, Survey, single
from dubjudge.audio.tags import Tags, speaker_named
from dubjudge.core.errors import InputError
from dubjudge.core.files import printable


class Channels:
    """The channels of the file called `name`. `flag` is the option that chooses among them."""

    def __init__(self, tags: Tags, name: str, flag: str) -> None:
        self._names, self._file_name, self._flag = tags.track_names, name, flag
        self.speakers = tags.speakers
        # Two tracks with different names of their own are microphones, not a stereo pair.
        if self.speakers == ("", "") and not (all(self._names) and len(set(self._names)) == 2):
            self.speakers = ("L", "R")
        elif self.speakers == ("",):
            self.speakers = ("C",)
        has_pair = "L" in self.speakers and "R" in self.speakers
        self.pair = [self.speakers.index("L"), self.speakers.index("R")] if has_pair else []
        self.has_centre = has_pair and "C" in self.speakers

    def chosen(self, wanted: str) -> list[int]:
        whole = self._matches(wanted)
        if not whole and wanted.strip().casefold() == "mix":
            heard = [index for index, speaker in enumerate(self.speakers) if speaker != "LFE"]
            return heard or [0]
        found = set()
        for part in [wanted] if whole else wanted.split(","):
            matches = self._matches(part)
            if len(matches) != 1:
                count = f"{len(matches)} channels match" if matches else "no channel matches"
                raise self._question(f"{count} '{printable(part)}'")
            found.add(matches[0])
        return sorted(found)

    def refuse_if_unclear(self, survey: Survey) -> None:
        """Called as the survey goes, so that the question need not wait for its end."""
        if survey.differing and not self.has_centre:
            raise self._unclear()

    def of_many(self, survey: Survey) -> tuple[Mix, str]:
        """The mix of more than two channels when none was chosen, and a note that says why."""
        count, sounding = len(self.speakers), survey.sounding()
        centre = self.speakers.index("C") if self.has_centre else None
        if centre is not None and centre in sounding:
            channel, why = centre, "the centre"
        elif not sounding:
            channel, why = centre or 0, "since none carries signal"
        elif self.has_centre and set(self.pair) & set(sounding):
            note = "The centre channel is silent, so the dialogue was read from L and R"
            return survey.mix(keep_all=False), f"{note}; choose others with {self._flag}."
        elif len(sounding) == 1:
            channel, why = sounding[0], "the only one that carries signal"
        elif not survey.differing:
            channel, why = sounding[0], "since all that carry signal are identical"
        else:
            raise self._unclear()
        return single(channel, count), (
            f"The dialogue was read from channel {self.describe(channel)} of {count}, {why}; "
            f"choose another with {self._flag}."
        )

    def stereo_note(self, mix: Mix) -> str | None:
        left, right = mix.weights
        if left and right:
            return None if left * right > 0 else "Channel 2 was inverted, or the two would cancel."
        return (
            f"The dialogue was read from channel {self.describe(0 if left else 1)}, since the "
            f"other carries little or none of it; choose otherwise with {self._flag}."
        )

    def describe(self, channel: int) -> str:
        label = self._names[channel] or self.speakers[channel]
        return f"{channel + 1} ({printable(label)})" if label else str(channel + 1)

    def _matches(self, text: str) -> list[int]:
        key, indices = text.strip().casefold(), range(len(self.speakers))
        return (
            [i for i in indices if key.lstrip("0") == str(i + 1)]
            or [i for i in indices if key and key == self._names[i].casefold()]
            or [i for i in indices if self.speakers[i] and self.speakers[i] == speaker_named(key)]
        )

    def _unclear(self) -> InputError:
        return self._question(f"several of its {len(self.speakers)} channels could be the dialogue")

    def _question(self, problem: str) -> InputError:
        listed = ", ".join(map(self.describe, range(len(self.speakers))))
        return InputError(
            f"{self._file_name}: {problem}; choose with {self._flag}: {listed}, or mix."
        )
