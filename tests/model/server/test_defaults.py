"""The aspects that the server gives a new entity, where no recording shows the detail."""

import pytest

from gate.model.server.faults import Reach
from tests.model.server.records import FORM, form
from tests.support.records import CRATES, dataset, proposal, status, tags

NORTH = "urn:li:dataPlatformInstance:(urn:li:dataPlatform:kafka,north)"


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("north.farm.crates", [{"id": NORTH, "urn": NORTH}, {"id": "farm"}]),
        ("farm.north.crates", [{"id": "farm"}, {"id": "north"}]),
        ("north", [{"id": "Default"}]),
    ],
)
def test_a_stored_instance_takes_the_place_of_the_first_folder(gms, name, path):
    gms.assert_stores(proposal(NORTH, "dataPlatformInstanceProperties", {"name": "North"}))
    gms.assert_stores(status(dataset(name)))
    assert gms.value(dataset(name), "browsePathsV2") == {"path": path}


def test_an_instance_of_the_same_batch_does_not(gms):
    gms.assert_stores(
        proposal(NORTH, "dataPlatformInstanceProperties", {"name": "North"}), status(dataset("north.a"))
    )
    assert gms.value(dataset("north.a"), "browsePathsV2") == {"path": [{"id": "north"}]}


@pytest.mark.parametrize("urn", [CRATES, "urn:li:chart:(kafka,a)"])
def test_an_empty_delimiter_loses_the_batch_of_a_new_entity(gms, urn):
    info = {"name": "kafka", "type": "OTHERS", "datasetNameDelimiter": ""}
    gms.assert_stores(proposal("urn:li:dataPlatform:kafka", "dataPlatformInfo", info))
    assert [fault.reach for fault in gms.send(status(urn))[1]] == [Reach.BATCH]
    gms.assert_stores(status(urn), proposal(urn, "browsePathsV2", {"path": []}))


def test_only_a_datasets_name_is_lowercased(gms):
    urn = "urn:li:dataset:(urn:li:dataPlatform:adlsGen2,Farm/ÄPFEL,PROD)"
    gms.assert_stores(status(urn))
    assert gms.value(urn, "aliases") == {"lowercasedUrn": urn.replace("Farm/ÄPFEL", "farm/äpfel")}


def test_each_write_to_a_new_aspect_counts_as_a_version(gms):
    gms.assert_stores(tags("a"), tags("a", change="UPDATE"))
    assert gms.store.row(CRATES, "globalTags").version == 2


def test_a_forms_filter_passes_over_applications(gms):
    application = "urn:li:application:a"
    gms.assert_stores(form("a"), status(), status(application))
    criterion = {"field": "urn", "values": [CRATES, application]}
    gms.assert_stores(proposal(FORM, "dynamicFormAssignment", {"filter": {"or": [{"and": [criterion]}]}}))
    assert [urn for urn in (CRATES, application) if gms.value(urn, "forms")] == [CRATES]
