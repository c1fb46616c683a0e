"""Files that other tools wrote."""

import numpy as np
import pytest

from bnspark.errors import InputError
from tests.formats.examples import WRITERS, assert_same, load, probabilities, round_trip

# The number of variables, and the writers that cannot hold the file's names or its lack of tables.
VALID = {
    "formats/ChestClinic.dne": (8, ""),
    "formats/HolmesWatson.xdsl": (5, ""),
    "formats/Threat_Assessment.dne": (13, ""),
    "formats/agrum_WaterSprinkler.bif": (4, ".xdsl"),
    "formats/agrum_alarm.net": (37, ""),
    "formats/agrum_asia2_default.bif": (8, ".xdsl"),
    "formats/agrum_benefits.xdsl": (14, ""),
    "formats/agrum_carpo.bif": (61, ".xdsl .uai"),
    "formats/agrum_commented.uai": (5, ".net .xdsl .dne"),
    "formats/agrum_dog.bifxml": (5, ".net .xdsl .dne"),
    "formats/agrum_test1.net": (4, ".xdsl"),
    "formats/alarm.dsc": (37, ""),
    "formats/amidst_asia.net": (8, ""),
    "formats/asia.dsc": (8, ""),
    "formats/course_alarm_unlearned.bif": (37, ".xdsl .uai"),
    "formats/course_gold_alarm.bif": (37, ""),
    "formats/grain_chest_clinic.net": (8, ""),
    "formats/hospitals_noisymax.xdsl": (5, ""),
    "formats/javabayes_alarm.bif": (37, ""),
    "formats/javabayes_asia.bif": (8, ""),
    "formats/javabayes_dog-problem.bif": (5, ""),
    "formats/javabayes_dog-problem.xml": (5, ""),
    "formats/jayes_dog.xml": (5, ".net .xdsl .dne"),
    "formats/kabada_channels_noisymax.xdsl": (9, ".dne"),
    "formats/merlin_ChestClinic.uai": (8, ".net .xdsl .dne"),
    "formats/pybn_CarProblem.xdsl": (4, ""),
    "formats/rnetica_IRT5.dne": (6, ""),
    "formats/unbbayes_Cardio7Final4.net": (40, ".xdsl .xml"),
    "formats/unbbayes_asia.net": (8, ""),
    "formats/unbbayes_asia_XMLBIF5.xml": (8, ""),
    "networks/child.bif": (20, ".xdsl"),
}
REFUSED = {
    "agrum_markov_example.uai": "MARKOV",
    "amidst_continuous.net": '"Income".*continuous',
    "broken_duplicate_node.dsc": '"A" more than once',
    "broken_too_few_probabilities.xdsl": '"A", found 1 number',
    "causaliq_gauss.xdsl": '"A".*equation',
    "merlin_pedigree1.uai": "evidence is cut into the tables",
    "nba_deterministic_id.xdsl": '"Player".*decision',
    "rnetica_CostOfTesting.dne": '"Test".*decision',
    "unbbayes_car_buyer.net": '"D1".*decision',
}
# Nodes, arcs and free parameters, as the bnlearn Bayesian Network Repository gives them.
PUBLISHED = {
    "asia.bif": (8, 8, 18),
    "cancer.bif": (5, 4, 10),
    "earthquake.bif": (5, 4, 10),
    "sachs.bif": (11, 17, 178),
    "survey.bif": (6, 6, 21),
    "child.bif": (20, 25, 230),
    "insurance.bif": (27, 52, 1008),
    "alarm.bif": (37, 46, 509),
    "barley.bif.gz": (48, 84, 114005),
    "hepar2.bif": (70, 123, 1453),
    "andes.bif": (223, 338, 1157),
    "link.bif.gz": (724, 1125, 14211),
    "pigs.bif.gz": (441, 592, 5618),
    "munin1.bif.gz": (186, 273, 15622),
    "munin.bif.gz": (1041, 1397, 80592),
}
ASIA = ["asia", "tub", "smoke", "lung", "bronc", "either", "xray", "dysp"]
LONG_NAMES = "VisitAsia Tuberculosis Smoking Cancer Bronchitis TbOrCa XRay Dyspnea"


@pytest.mark.parametrize("name", VALID)
def test_a_valid_file_loads_and_survives_every_writer_that_can_hold_it(name):
    size, unfit = VALID[name]
    network = load(name)
    assert len(network) == size
    for extension in WRITERS:
        if extension in unfit.split():
            with pytest.raises(InputError, match=r"this format (cannot hold|needs)"):
                round_trip(network, extension)
        else:
            assert_same(round_trip(network, extension), network)


@pytest.mark.parametrize("name", REFUSED)
def test_other_files_are_refused_with_the_cause(name):
    with pytest.raises(InputError, match=f"^formats/{name}: .*{REFUSED[name]}"):
        load(f"formats/{name}")


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_repository_networks_have_their_published_sizes(name):
    network = load(f"networks/{name}")
    arcs = sum(len(variable.parents) for variable in network)
    assert (len(network), arcs, sum(each.table[:, 1:].size for each in network)) == PUBLISHED[name]


@pytest.mark.parametrize(
    ("name", "names"),
    [
        ("asia.dsc", " ".join(ASIA)),
        ("amidst_asia.net", "A T S L B E X D"),
        ("grain_chest_clinic.net", "A T S L B E X D"),
        ("unbbayes_asia.net", "A T S L B E X D"),
        ("unbbayes_asia_XMLBIF5.xml", "A T S L B E X D"),
        ("merlin_ChestClinic.uai", "3 4 0 2 1 5 6 7"),
        ("ChestClinic.dne", LONG_NAMES),
        ("javabayes_asia.bif", LONG_NAMES),
    ],
)
def test_asia_is_the_same_from_every_tool(name, names):
    found = probabilities(load(f"formats/{name}"), dict(zip(names.split(), ASIA, strict=True)).get)
    assert found == pytest.approx(probabilities(load("networks/asia.bif")), abs=1e-7)


@pytest.mark.parametrize("name", ["alarm.dsc", "agrum_alarm.net"])
def test_alarm_is_the_same_from_every_tool(name):
    assert probabilities(load(f"formats/{name}")) == pytest.approx(probabilities(load("networks/alarm.bif")), abs=1e-7)


@pytest.mark.parametrize(
    "name", ["javabayes_dog-problem.bif", "javabayes_dog-problem.xml", "jayes_dog.xml", "agrum_dog.bifxml"]
)
def test_the_dog_problem_has_charniaks_figures_in_every_dialect(name):
    [dog_out] = [variable for variable in load(f"formats/{name}") if len(variable.parents) == 2]
    assert dog_out.parents[0].startswith("bowel")
    np.testing.assert_allclose(dog_out.table[:, 0], [0.99, 0.97, 0.9, 0.3])


@pytest.mark.parametrize(
    ("name", "top", "bottom", "label"),
    [
        ("grain_chest_clinic.net", "A", "X", "Visit to Asia?"),
        ("unbbayes_asia_XMLBIF5.xml", "X", "B", "Positive X-ray?"),
        ("ChestClinic.dne", "VisitAsia", "XRay", "Visit To Asia"),
        ("javabayes_asia.bif", "VisitAsia", "XRay", None),
        ("HolmesWatson.xdsl", "Radio_News", "Phone_Call", "Radio News"),
    ],
)
def test_drawings_are_the_right_way_up_and_keep_their_labels(name, top, bottom, label):
    network = load(f"formats/{name}")
    assert network[top].position[1] < network[bottom].position[1]
    assert network[top].label == label


def test_tables_of_minus_one_are_not_yet_learned():
    unlearned, gold = load("formats/course_alarm_unlearned.bif"), load("formats/course_gold_alarm.bif")
    assert all(variable.table is None for variable in unlearned)
    assert [each.parents for each in unlearned] == [each.parents for each in gold]
