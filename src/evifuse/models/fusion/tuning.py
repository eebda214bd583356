"""The default model's tuning constants, each with its reason.

A fit copies those that shape a prediction into its parts, so a change here never alters a saved
model. Guards against overflow and division by zero stand where they are used.
"""

# --- Fitting

MOST_ROWS = 50_000  # Error has stopped falling by then, and a fit takes under a minute.
LEAST_ROWS, MOST_CELLS = 5_000, 20_000_000  # A wide table is sampled sooner, to bound memory.
FOLDS = 5  # With 3, the pools were fitted on members much weaker than the final ones.
TURNS = 3  # With no groups a fold holds out so many stretches, or it would lack whole regions.

# --- A sensor's readings

# A glitch lies this many of its column's ranges from the rest, which no long tail does.
GLITCH_RANGES = 10
MOST_GLITCHES = 0.05  # More than this share of a column is a way of behaving.
# Rare readings go with a class if chance would put so many of them there less often than this.
COINCIDENCE = 0.01
KNOTS = 14  # Between the tails of a column's map to normal scores. Each costs a pass.
COMPONENTS = 64  # Of a sensor's columns, for its scorer, its health and the joint members.
LINEAR_COMPONENTS = 320  # Weak components of an embedding still help a linear scorer.
FEATURE_REACH = 3.5  # Training has hardly any normal scores beyond this to learn from.
LEVELS_AS_FEATURES = 16  # The commonest levels of a categorical sensor.
LOGIT_SPREAD = 5.0  # A usual row of logits is scaled to span this, before it is calibrated.
LOGIT_REACH = 10.0  # A row of logits that spans this many times a wide one in training is a fault.
LOGIT_SHORTFALL = 0.03  # Columns are not logits if a linear fit beats their largest by more.
SUM_TOLERANCE = 0.05  # Probabilities that were rounded to two digits still sum to 1 within this.
LEAST_PROBABILITY = 1e-4  # Forests say 0, which no calibration could undo.

# --- A sensor's scores and mass

LEAST_NODES, NODES_PER_COMPONENT, MOST_NODES = 32, 12, 128  # More did not lower the error.
PENALTIES = (1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1.0)  # Ridge penalties per row; held-out rows choose.
RELIABILITIES = (0.9999, 0.999, 0.99, 0.97, 0.9, 0.8, 0.6, 0.3)  # Held-out rows choose.
# Filled gaps mislead a scorer, so it yields wholly once this share of the signal is filled.
MOST_FILLED = 0.4
# States are drawn towards their class's mean, or each column alone would look lumpy.
STATE_SHRINKAGE = 0.7

# --- A sensor's own health

SENSOR_STATES, ROWS_PER_STATE = 12, 6  # With a state for every row, any new row would look odd.
# Health is one half where a symptom is this many times as far above its median as its usual top.
TOLERANCE = 1.6
STEEPNESS = 4.0  # Health is then 0.92 at the usual top.
SPREAD_CAP = 3.0  # In standard deviations, so that one wild column does not condemn fifty.
LEAST_SPREAD = 0.05  # Of a state, in its column's standard deviations, for constant stretches.
# A reading between the known states may be a mild event, so it keeps a little health.
BETWEEN_STATES = 0.05
# The mass already allows for missing columns, so health falls only as this power of those left.
GAP_POWER = 0.1

# --- Events

# A reading lies the way of a state if the cosine between them is the first figure. Wide sensors
# scatter more, and get the cosine that their own rows have, down to the second.
ALIGNED, LEAST_ALIGNED = 0.85, 0.5
ALIGNED_WITHIN = 0.95  # Inside the range of training, where chance alone gives higher cosines.
CLEAR = 0.75  # A class has a direction if its mean is this many of its spreads from the usual.
# A witness finds a class at least this many times as plausible as the others; and in full, this.
WITNESS_RATIOS = (2.0, 10.0)
BASELINE_SHARE = 2 / 3  # A class this common is the resting state, and has no stronger form.
WITNESS_ODDS = 6.0  # How much likelier an event becomes with each further sensor that shows it.
EVENT_ODDS, DOUBT_ODDS = (
    0.4,
    0.1,
)  # An event is believed above the first, and feared above the second.

# --- Trust

LIKENESS = 0.03  # Like sensors differ by less than this share of their spread.
# A third sensor joins two like ones from this much further, or it would face them one to one.
JOINING = 5
LEAST_SHARED_ROWS = 10  # Fewer cannot show that two sensors are alike.
# Like sensors disagree where their plausibilities, or their features, differ by this much.
DISAGREEMENT = 0.5
TIED_TRUST = 0.25  # Of like sensors that are evenly split. Their mean may be no real reading.
EXPECTED_LIARS = 0.1  # The prior chance that a sensor with ordinary readings is wrong.
MOST_TRUST = 0.99  # No sensor can veto a class.
FULL_HEALTH = 0.9  # Ordinary readings and gaps cost this little, and the vote overlooks it.
LEAST_PLAUSIBILITY = 0.005  # A node may claim certainty. It is lower where a class is rare.
TRUSTED = 0.5  # Below this health a sensor is distrusted.
UNLIKE_SHARE = 0.25  # A row is undecided if less of the evidence present can be trusted.
FADING = 0.25  # Below this health of the best sensor, the probabilities fade to even ones.
LEAST_SHARE = 0.1  # A sensor with less than this part of an equal share says nothing alone.

# --- Simulated faults

BROKEN_SHARE = 0.15  # Any fault that a sensor sees itself. `FAULTS` has the shares of the others.
FAULT_SIZES = (1.0, 8.0)  # In standard deviations, from hardly seen to plain.
FAULTLESS = 0.25  # The share of samples with no fault.
PARTLY_ABSENT = 0.25  # The share of absences in which a sensor loses only some of its columns.
ONE_KIND = 0.7  # Faults often have one cause, so in most samples they are of one kind.
HEAVY = 0.15  # In this share of samples, any number of sensors may fail; else up to half.
HEAVY_IN_USE = 0.3  # Such rows are simulated three times as often as they are expected.
SAMPLES_PER_ROW, LEAST_SAMPLES, MOST_SAMPLES = 12, 6_000, 150_000
MOST_SAMPLE_CELLS = 40_000_000  # Bounds the memory of the samples.
# A rare class is drawn more often, up to this part of an equal share, and this many times its own.
RARE_SHARE, MOST_REPEATS = 0.25, 30

# --- The members of the stack

JOINT_STATES, STATE_AXES = 256, 4  # Prediction time grows with both.
STATE_RELIABILITY = 0.85  # The states are coarse, so even a healthy reading may fit none.
STATE_TAILS = 4.0  # The degrees of freedom of a state's likelihood, much like Student's t.
WIDTHS, BATCH = (96, 64), 128  # Of the perceptron. Wider layers did not lower the error.
RATE, DECAY = 0.012, 0.2  # Of AdamW.
ROWS_PER_STEP, LEAST_STEPS, MOST_STEPS = 2.5, 150, 4_000
TREES, TREE_RATE, TREE_FEATURES = 80, 0.15, 24
TREE_SAMPLES, TREE_ROWS = 8, (800, 60_000)  # For each real row; and the least and most in all.
FACTORS, FACTOR_ROUNDS = 12, 20
FACTOR_SHARPNESS = 0.5  # Real readings are not Gaussian, and the full likelihood is far too sure.
DOUBT = 0.002  # Every member is discounted by this much, so that none can veto.
FILLED_GAIN = 2.0  # The stack yields wholly to the vote once half its sensors are filled in.
POOL_ROWS = 15_000  # Enough samples to fit a few dozen weights.

# --- Sets and abstention

# Thresholds are kept apart by the share of the sensors present that are distrusted, and by the
# share of the evidence that is absent, since errors rise steeply with both.
DISTRUST_EDGES, ABSENCE_EDGES = (0.2, 0.4, 0.6), (0.6,)
LEAST_RECORD, MOST_RECORD = 30, 500  # The rows behind one threshold.
# Faults may differ from those simulated, so each row's own risk is held to this many times the
# rate that was asked for.
OWN_RISK = 2.0
# Some heavy faults pass for light ones, so the rows in which they show must err less than asked.
CAUTION = (0.8, 0.5, 0.3, 0.3)
BEYOND_DOUBT = 0.75  # A row counts as damaged if a sensor's health is at most this.
# Sets must hold even if nearly every sensor is wrong, so such samples count this many times.
NEARLY_ALL, WORST_CASE = 0.85, 10.0
