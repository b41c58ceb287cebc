import io

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from lvqsvm import LVQ, SLP, SVM, Cut, InputError
from lvqsvm.study.plots import COLORS, decision_regions, learning_curve


@pytest.fixture
def clouds(rng):
    """Class "high" lies above "low", and far from the origin."""
    y = np.array(["high", "low"] * 50)
    return rng.normal(100, 1, (100, 2)) + np.outer(y == "high", [0, 6]), y


def test_regions_are_shaded_where_each_class_is_predicted(clouds):
    axes = decision_regions(LVQ(6, random_state=0).fit(*clouds), *clouds, names=["$a", "$\\b$"])
    image = axes.images[0]
    assert image.origin == "lower"
    assert tuple(image.get_array()[-1, 150, :3]) == to_rgb(COLORS[0])
    assert tuple(image.get_array()[0, 150, :3]) == to_rgb(COLORS[1])
    assert len(axes.collections[-1].get_offsets()) == 6
    axes.figure.savefig(io.BytesIO())  # fails if a name is taken for TeX


def test_support_vectors_of_a_pipeline_are_drawn_in_the_users_units(clouds):
    steps = make_pipeline(StandardScaler(), SVM()).fit(*clouds)
    drawn = decision_regions(steps, *clouds).collections[-1].get_offsets()
    np.testing.assert_allclose(drawn, clouds[0][steps[-1].support_])


def test_the_learning_curve_is_the_estimators(clouds):
    fitted = SLP(n_epochs=20, random_state=0).fit(*clouds)
    np.testing.assert_array_equal(
        learning_curve(fitted).lines[0].get_xydata(), fitted.learning_curve_
    )


def test_what_cannot_be_drawn_is_refused(clouds):
    with pytest.raises(InputError, match="no learning curve"):
        learning_curve(Cut().fit(*clouds))
    with pytest.raises(InputError, match="two features"):
        decision_regions(Cut().fit(*clouds), np.ones((4, 3)), [0, 1, 0, 1])
