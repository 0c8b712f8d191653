"""The constants that steer the search for settings, each with its reason."""

# Folds

#: A fold holds out one part in this many.
PARTS = 5
#: With fewer labelled rows than this, held-out blocks say too little to act on.
FEWEST_TO_VALIDATE = 30
#: Up to this many labelled rows, fits are quick and every part has its fold. Past it the two ends
#: and the middle do.
MOST_FOR_ALL_FOLDS, FEWEST_FOLDS = 6000, 3
#: Past this many, the two parts that those leave are enough to fit tuning curves of the labels.
MOST_FOR_SEPARATE_FOLDS = 12_000
#: About how many rows are held out to choose on, and in how many runs from each fold. The runs are
#: long, since the population's history needs some time to fill.
SEARCH_ROWS, SEARCH_RUNS = 6900, 4
#: In five or more dimensions a row says more and costs more, so it is this many values instead.
SEARCH_VALUES, FEWEST_SEARCH_ROWS = 12_000, 750
#: The same where they only calibrate.
CALIBRATION_ROWS, CALIBRATION_RUNS = 1500, 8
#: Very short bins get up to this many times as many rows, so that the label has time to move.
#: The search, which decodes them many times over, gets fewer.
MOST_SPAN, SEARCH_SPAN = 16, 3
#: A decoder keeps at most this many of them, and this many values, to calibrate other modes on.
RESERVE_ROWS, RESERVE_VALUES = 3600, 2**20

# Comparing two candidates

#: One replaces the best so far if it gains this many standard errors, which come from blocks of
#: this many rows. It is dropped early once it is behind by this many.
GAIN, BLOCK_ROWS, HOPELESS = 0.8, 150, 1.5
#: Its scans need agree only this well, summed over the states.
ROUGH = 0.01
#: A larger state must gain this share of the error too: conditional training gets that much anyway.
STATE_SHARE = 0.02
#: So must a prior that needs Gaussian inference, whose stream is ten times slower.
GAUSSIAN_SHARE = 0.01
#: A choice that loses less than this share of the error is worth averaging with.
CLOSE = 0.12
#: Past this many rows choices are sure, and one companion is all that repays its time.
MANY_ROWS = 12_000
#: Up to this many, the training path is too short to stand for all others.
FEW_ROWS = 6000
#: If one other family of prior has this many times the first one's error, no more are tried.
FAR_BEHIND = 1.25

# What is tried

#: Labels whose steps keep this share of the variance of shuffled labels' are independent trials.
INDEPENDENT = 0.7
#: The search starts from the better of these pairs of tempering and correlated noise. Real bins
#: repeat each other. Most neurons share their noise, and sparse ones fire in bursts instead.
STARTS = (0.5, 0.7), (0.3, 0.0)
#: Tempering moves by this factor for as long as that gains.
TEMPERING_RUNG, TEMPERING_RANGE = 2**0.75, (0.05, 1.0)
#: The order of the autoregressive prior: a velocity, an acceleration and one more.
ORDER = 3

# Conditional training, which does better the more rows it has, and learns the noise of too few

#: It is tried with the first number of steps. In the end it takes one for this many rows, which is
#: about two passes over them, up to the second number.
CONDITIONAL_STEPS, ROWS_PER_STEP = (12, 24), 700
#: It can trap a chain in a wrong state for long, so it is judged this many standard errors below
#: its mean gain. With this many rows it must then still gain. For each doubling of them it may lose
#: this share of the error, as it will have more states and rows than it is tried with. With fewer
#: it must gain in the same way.
CONDITIONAL_GAIN, CONDITIONAL_ROWS, SLACK_PER_DOUBLING = 2.0, 8000, 0.08
#: With fewer rows than this it is not tried: where it wins by chance, it can triple the error.
FEWEST_CONDITIONAL = 5000
