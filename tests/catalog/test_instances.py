import json

import pytest

from archflags.catalog.instances import find_instance, instance_named, instance_names
from archflags.errors import ArchflagsError
from archflags.isa.levels import V2, V3, V4, level_of
from support import shared


def test_no_sampled_instance_lacks_what_its_family_promises():
    for row in map(json.loads, shared("corpus/cloud.jsonl").read_text().splitlines()):
        if row["provider"] in ("aws", "gcp", "azure", "alicloud"):
            for name in row["instances"]:
                cpu = instance_named(f"{row['provider']}/{name}")
                assert cpu.features <= set(row["features"]), name
                assert find_instance(name) == cpu


def test_no_model_string_is_taken_for_an_instance():
    for row in map(json.loads, shared("corpus/models.jsonl").read_text().splitlines()):
        assert find_instance(row["brand"]) is None


def test_every_family_stands_for_itself():
    for name in instance_names():
        try:
            cpu = instance_named(name)
        except ArchflagsError as error:
            assert "Arm" in error.cause
        else:
            assert cpu.name == name
            assert cpu.features <= cpu.usual


@pytest.mark.parametrize(
    ("family", "level", "spellings"),
    [
        ("aws/c5", V4, ["aws/c5.large", "c5.large", "AWS C5", "ec2:c5.metal", " aws / c5 "]),
        ("aws/m3", V2, ["m3.medium"]),
        ("aws/m7i-flex", V4, ["m7i-flex.2xlarge", "m7i-flex"]),
        ("aws/c7a", V4, ["c7a.metal-48xl"]),
        ("aws/p5", V3, ["p5.48xlarge"]),
        ("gcp/n1", V2, ["gcp/n1-standard-4", "n1-highmem-2", "custom-4-8192", "Google Cloud N1"]),
        ("gcp/e2", V3, ["e2-micro", "e2-custom-2-4096", "e2"]),
        ("gcp/c3", V4, ["c3-standard-8-lssd", "c3-highcpu-192-metal"]),
        ("azure/Dv3", V3, ["azure/Dv3", "Dv3", "Standard_D4_v3", "Azure Dv3-series"]),
        ("azure/Dsv3", V3, ["Standard_D4s_v3", "D4s_v3", "D4s v3", "azure/d4sv3"]),
        ("azure/Edsv5", V4, ["Standard_E32-8ds_v5"]),
        ("azure/DSv2", V3, ["Standard_DS3_v2_Promo"]),
        ("azure/NV", V3, ["Standard_NV6", "NV6"]),
        ("azure/NCas_T4_v3", V3, ["Standard_NC4as_T4_v3", "NCasT4_v3"]),
        ("azure/HBrsv4", V4, ["Standard_HB176-96rs_v4"]),
        ("alibaba/g7", V4, ["ecs.g7.large", "ecs.g7", "aliyun/g7", "alicloud/g7.large"]),
        ("alibaba/c7a", V3, ["ecs.c7a.large", "ecs.c7a-nps1.8xlarge"]),
        ("alibaba/g7h", V3, ["ecs.g7h.large"]),
    ],
)
def test_spellings(family, level, spellings):
    for spelling in spellings:
        cpu = instance_named(spelling)
        assert (cpu.name, level_of(cpu.features)) == (family, level), spelling


def test_dispatch_aims_higher_than_the_promise():
    assert level_of(instance_named("gcp/n1").usual) == V4


def test_a_family_of_several_clouds_needs_one_named_only_where_the_level_varies():
    assert instance_named("c5").features == instance_named("ecs.c5").features
    with pytest.raises(ArchflagsError, match="aws/c7a or alibaba/c7a"):
        instance_named("c7a")


@pytest.mark.parametrize(
    "text",
    [
        "aws/c7g.large",
        "t4g.nano",
        "a1.large",
        "gcp/t2a",
        "c4a-standard-4",
        "Standard_D4ps_v5",
        "ecs.g8y.large",
    ],
)
def test_arm_instances_say_so(text):
    with pytest.raises(ArchflagsError, match=f"{text}.*Arm"):
        instance_named(text)


@pytest.mark.parametrize(
    "text",
    [
        "aws/c12i.large",
        "aws/c5.lrage",
        "gcp/n9-standard-4",
        "Standard_D4s_v9",
        "azure/Dv9",
        "ecs.g12i.large",
        "oracle/c5",
        "aws/",
        "aws",
        "",
    ],
)
def test_unknown_and_future_names_are_errors(text):
    with pytest.raises(ArchflagsError, match="unknown instance"):
        instance_named(text)


def test_an_error_offers_near_names():
    with pytest.raises(ArchflagsError, match="Did you mean aws/c6i"):
        instance_named("c6ii.large")


@pytest.mark.parametrize("text", ["i3", "m3", "A4-5000", "E5 v4", "E3_v5", "i3-3220", "C3558"])
def test_names_of_cpus_are_not_instances(text):
    assert find_instance(text) is None
