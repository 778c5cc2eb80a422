"""Rule lists."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import nearkin as nk
from benchmarks.accuracy_files import accuracy_files, cross_validated
from benchmarks.harness import SPLITS, agree, data_file, race, show, target

WEKA = Path("/usr/share/java/weka.jar")


def accuracy():
    """Ten-fold accuracy and the number of rules on ten files, beside JRip's recorded figures."""
    rows = []
    for file in accuracy_files():
        size = len(nk.RuleClassifier().fit(file.X, file.y).rules_)
        rows.append((cross_validated(nk.RuleClassifier, file), size, *file.peers["JRip"]))
        print("  {:<22} nearkin {:.2f}%, {} rules | JRip {:.2f}%, {:.0f} rules".format(file.name, *rows[-1]))
    ours, size, theirs, their_size = np.mean(rows, axis=0)
    print(f"  JRip's means: {theirs:.2f}%, {their_size:.1f} rules")
    target("mean accuracy, %", ours, least=83.0)
    target("mean number of rules", size, most=10)


def write_arff(frame, split, folder):
    """A training and a test file under one header. Categories become numbers, which need no quoting."""
    header, columns = ["@relation benchmark"], []
    for number, column in enumerate(frame):
        kind = "numeric"
        if not column.dtype.is_numeric():
            column = column.cast(pl.String).rank("dense")
            kind = "{" + ",".join(map(str, range(1, column.max() + 1))) + "}"
        header.append(f"@attribute a{number} {kind}")
        columns.append(column)
    coded, paths = pl.DataFrame(columns), [Path(folder, "train.arff"), Path(folder, "test.arff")]
    for path, part in zip(paths, (coded[:split], coded[split:])):
        path.write_text("\n".join([*header, "@data", part.write_csv(include_header=False, null_value="?")]))
    return paths


def jrip(X, y, split):
    """JRip's seconds to fit (by its own clock, so without Java's start), test accuracy and rules."""
    with tempfile.TemporaryDirectory() as folder:
        train, test = write_arff(X.with_columns(label=pl.Series(y.tolist())), split, folder)
        java = ["java", "-Duser.language=en", "-cp", WEKA, "weka.classifiers.rules.JRip"]
        run = subprocess.run([*java, "-t", train, "-T", test], check=True, stdout=subprocess.PIPE, text=True)
    patterns = (
        r"Time taken to build model: ([\d.]+)",
        r"(?s)Error on test data.*?Correctly Classified Instances +\d+ +([\d.]+)",
        r"Number of Rules : (\d+)",
    )
    return [float(re.search(pattern, run.stdout)[1]) for pattern in patterns]


def beside_jrip(name, X, y, split):
    times, models = race({"nearkin": lambda: nk.RuleClassifier().fit(X[:split], y[:split])})
    model = models["nearkin"]
    ours = 100 * model.score(X[split:], y[split:])
    note = f"{ours:.2f}% with {len(model.rules_)} rules"
    if not (WEKA.exists() and shutil.which("java")):
        show(name, times, note)
        print(f"  skipped JRip: it needs java and {WEKA} (Debian's package weka)")
        return
    times["JRip"], theirs, their_size = jrip(X, y, split)
    show(name, times, f"{note}; JRip {theirs:.2f}% with {their_size:.0f}")
    error = np.sqrt(theirs * (100 - theirs) / (len(y) - split))
    agree(f"{name}: accuracy within two standard errors of JRip's, or above", ours >= theirs - 2 * error)
    target("speed against JRip", times["JRip"] / times["nearkin"], least=1)
    target("test accuracy, %", ours, least=round(theirs, 2))


def adult():
    """Fit on adult's raw columns, beside Weka's JRip. Each uses one thread."""
    label, split = SPLITS["adult"]
    beside_jrip("adult", *nk.read(data_file("tables/adult.csv.gz"), label), split)


def small_fits():
    """One fit on about 1,000 rows, as nested cross-validation makes hundreds of."""
    for name in ("credit-g", "diabetes", "soybean", "segment-challenge"):
        X, y = nk.read(data_file(f"arff/{name}.arff"))
        times, _ = race({"nearkin": lambda X=X, y=y: nk.RuleClassifier().fit(X, y)})
        print(f"  {name:<22} nearkin {1000 * times['nearkin']:.1f} ms", flush=True)


BENCHMARKS = {"rules-accuracy": accuracy, "rules-adult": adult, "rules-small": small_fits}
