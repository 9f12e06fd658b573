"""The registry of functions. The parser, the prompts and the reference page all read it.

`operations.py` holds the arithmetic under the same names, so that parsing needs no numpy.
"""

from dataclasses import dataclass

from svbrd.rules.language.tree import Kind

# Parameters by name: x, y are numbers and c a condition, each per sample; `x...` is one to
# MAX_INPUTS of them; m is a summary. The rest are written numbers, within these bounds.
BOUNDS = {
    "seconds": (0.1, 300),
    "shift": (-60, 60),
    "q": (0, 1),
    "low": (0, 5),
    "high": (0, 5),
    "hertz": (0.01, 2),
}
MAX_INPUTS = 8


@dataclass(frozen=True)
class Function:
    name: str
    parameters: tuple[str, ...]
    meaning: str
    words: str  # the call in plain words; {0}, {1} are arguments and {rest} all but the first
    # The result's unit as a product: u and v are the units of the first two arguments.
    unit: str = "u"
    # A summary gives one value a window and takes `where=`; the others give one a sample.
    summary: bool = True
    kind: Kind = "number"

    @property
    def signature(self) -> str:
        return f"{self.name}({', '.join(self.parameters)})"


def _summary(call: str, meaning: str, words: str, unit: str = "u") -> Function:
    name, *parameters = call.split()
    return Function(name, tuple(parameters), meaning, words, unit)


def _per_sample(call: str, meaning: str, words: str, unit: str = "u") -> Function:
    name, *parameters = call.split()
    return Function(name, tuple(parameters), meaning, words, unit, summary=False)


FUNCTIONS = {
    function.name: function
    for function in (
        _summary("mean x", "average", "the mean of {0}"),
        _summary("std x", "standard deviation", "the spread of {0}"),
        _summary("min x", "lowest value", "the lowest {0}"),
        _summary("max x", "highest value", "the highest {0}"),
        _summary("median x", "middle value", "the median of {0}"),
        _summary("quantile x q", "the value that a share q lies below", "the {1} quantile of {0}"),
        _summary("span x", "highest minus lowest", "the range of {0}"),
        _summary("iqr x", "interquartile range", "the interquartile range of {0}"),
        _summary("skew x", "skewness; negative for rare deep dips", "the skewness of {0}", ""),
        _summary(
            "kurtosis x",
            "1 for two levels, 1.5 for a sine, 3 for a bell curve, more for rare spikes",
            "the spikiness of {0}",
            "",
        ),
        _summary("first x", "first known value", "the first {0}"),
        _summary("last x", "last known value", "the last {0}"),
        _summary("trend x", "slope of the best straight line in time", "the trend of {0}", "u/s"),
        _summary("crossings x", "changes of sign a second", "how often {0} changes sign", "1/s"),
        _summary("share c", "share of the time that c holds", "the share of time that {0}", ""),
        _summary("duration c", "total time that c holds", "the time for which {0}", "s"),
        _summary("longest c", "longest unbroken time of c", "the longest spell in which {0}", "s"),
        _summary("events c", "separate spells of c", "the number of times that {0}", ""),
        Function("any", ("c",), "whether c ever holds", "at some time {0}", "", kind="condition"),
        _summary("corr y x", "correlation", "the correlation of {0} with {1}", ""),
        _summary(
            "best_corr y x",
            "highest correlation of y with x up to 4 s earlier",
            "how closely {0} echoes {1}",
            "",
        ),
        _summary(
            "delay y x...",
            "the lag that gives best_corr; with more x, the first's lag that fits y best",
            "the delay of {0} after {1}{others}",
            "s",
        ),
        _summary(
            "r2 y x...",
            "share of y's variance that a linear fit on the x explains",
            "how well {0} is explained by {rest}",
            "",
        ),
        _summary(
            "gain y x...",
            "coefficient of the first x in that fit",
            "the response of {0} to {1}{others}",
            "u/v",
        ),
        _summary(
            "residual y x...",
            "standard deviation of what that fit leaves",
            "the part of {0} not explained by {rest}",
        ),
        _summary(
            "forecast_error y x...",
            "typical error when that fit, made on each half of the window, predicts the other",
            "the error in predicting {0} from {rest}",
        ),
        _summary(
            "band_power x low high",
            "variance of x between two frequencies in Hz",
            "the power of {0} from {1} to {2} Hz",
            "u*u",
        ),
        _summary(
            "band_share x low high",
            "that power as a share of all of x's",
            "the share of the power of {0} from {1} to {2} Hz",
            "",
        ),
        _summary(
            "gain_at y x hertz",
            "size of y's waves over that of x's, around a frequency",
            "the gain from {1} to {0} at {2} Hz",
            "u/v",
        ),
        _summary(
            "phase_at y x hertz",
            "how far those waves of y trail x's, from -180 to 180 degrees",
            "how far {0} trails {1} at {2} Hz",
            "deg",
        ),
        _summary(
            "coherence y x hertz",
            "share of those waves of y that x's explain",
            "the coherence of {0} with {1} at {2} Hz",
            "",
        ),
        _per_sample("abs x", "size without sign", "the size of {0}"),
        _per_sample("sqrt x", "square root", "the square root of {0}", "?"),
        _per_sample("log x", "natural logarithm", "the logarithm of {0}", ""),
        _per_sample("asin x", "the angle whose sine is x", "the angle whose sine is {0}", "deg"),
        _per_sample(
            "lag x shift",
            "x that many seconds earlier; shift may be a summary, such as a delay",
            "{0} {1} s earlier",
        ),
        _per_sample("change x seconds", "x minus x that long ago", "the change in {0} over {1} s"),
        _per_sample("smooth x seconds", "centred moving average", "{0} averaged over {1} s"),
        _per_sample("detrend x", "x less its best straight line in time", "{0} less its trend"),
        _per_sample(
            "bandpass x low high",
            "the part of that between two frequencies in Hz",
            "the part of {0} from {1} to {2} Hz",
        ),
        _per_sample(
            "rolling m seconds",
            "the summary m of a subwindow of that length around each sample",
            "{0} over each {1} s",
        ),
        _per_sample(
            "each m c seconds",
            "one value for each time that c begins after 2 s without: m over that long from then",
            "{0} in the {2} s from each time that {1}",
        ),
        Function(
            "before",
            ("c", "seconds"),
            "holds for that long before each spell of c",
            "it is within {1} s before {0}",
            "",
            summary=False,
            kind="condition",
        ),
        Function(
            "after",
            ("c", "seconds"),
            "holds for that long after each spell of c",
            "it is within {1} s after {0}",
            "",
            summary=False,
            kind="condition",
        ),
    )
}
# These take a summary over parts of the window.
OVER_SUBWINDOWS = ("rolling", "each")
# These also apply to one value a window, as in abs(mean(accel)).
POINTWISE = ("abs", "sqrt", "log", "asin")
