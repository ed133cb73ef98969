import copy
import shutil

import kubernetes_validate
import pytest
from pydantic.alias_generators import to_snake
from ruamel.yaml import YAML

from tests.deploy.composed import PROCESSES, component_of, compose_file, image_environment
from tests.deploy.programs import DEPLOY, output_of


@pytest.fixture(scope="module")
def manifests(tmp_path_factory):
    """Of the example, with the line that it leaves to its user."""
    example = shutil.copytree(DEPLOY / "kubernetes", tmp_path_factory.mktemp("k") / "k") / "example"
    overlay = example / "kustomization.yaml"
    overlay.write_text(overlay.read_text().replace("# - ../ingest", "- ../ingest"))
    built = output_of("kustomize", "build", example)
    return {(one["kind"], one["metadata"]["name"]): one for one in YAML(typ="safe").load_all(built)}


def name_of(service):
    return "playfold-ingest-orders" if service == "ingest" else f"playfold-{service}"


def pod_of(manifests, service):
    return manifests["Deployment", name_of(service)]["spec"]["template"]


def ports_of(container):
    return {port["name"]: port["containerPort"] for port in container["ports"]}


@pytest.mark.parametrize("version", ["1.30", "1.37"])
def test_the_manifests_fit_the_strict_schemas_of_kubernetes(manifests, version):
    kinds = {kind for kind, _ in manifests}
    assert kinds == {"ConfigMap", "Deployment", "PodDisruptionBudget", "Service"}
    for manifest in manifests.values():
        assert kubernetes_validate.validate(manifest, version, strict=True) == version


def test_the_schema_check_notices_a_misspelt_field(manifests):
    wrong = copy.deepcopy(manifests["Deployment", "playfold-folder"])
    wrong["spec"]["template"]["spec"]["containers"][0]["readynessProbe"] = {}
    with pytest.raises(kubernetes_validate.ValidationError, match="readynessProbe"):
        kubernetes_validate.validate(wrong, "1.37", strict=True)


@pytest.mark.parametrize("service", PROCESSES)
def test_a_pod_runs_the_command_that_compose_runs_with_the_same_tokens(manifests, service):
    (container,) = pod_of(manifests, service)["spec"]["containers"]
    composed = compose_file()["services"][service]
    assert container["command"] == composed["command"]
    listened = [int(word) for word in composed["command"] if word.isdigit()]
    assert [port["containerPort"] for port in container["ports"]] == listened
    settings = {one["name"]: one["value"] for one in container.get("env", [])}
    tokens = "PLAYFOLD_TOKENS_FILE"
    assert settings.get(tokens) == composed["environment"].get(tokens)


@pytest.mark.parametrize("service", PROCESSES)
def test_a_pod_is_not_root_and_can_write_only_where_the_image_does(manifests, service):
    pod = pod_of(manifests, service)["spec"]
    (container,) = pod["containers"]
    assert pod["securityContext"]["runAsNonRoot"]
    assert container["securityContext"]["readOnlyRootFilesystem"]
    mounts = container["volumeMounts"]
    assert {mount["name"] for mount in mounts} == {volume["name"] for volume in pod["volumes"]}
    image = image_environment()
    writable = {mount["mountPath"] for mount in mounts if not mount.get("readOnly")}
    assert writable == {image["XDG_CACHE_HOME"], image["TMPDIR"]}


@pytest.mark.parametrize("service", PROCESSES)
def test_a_pod_gets_the_shared_settings_and_only_its_own_secrets(manifests, service):
    (container,) = pod_of(manifests, service)["spec"]["containers"]
    shared, *secrets = container["envFrom"]
    assert "PLAYFOLD_BOOTSTRAP" in manifests["ConfigMap", shared["configMapRef"]["name"]]["data"]
    own = [name_of(service), *["playfold-models"] * (service == "runner")]
    assert [secret["secretRef"]["name"] for secret in secrets] == own
    assert container["image"].startswith("registry.example/")


def test_each_service_and_budget_selects_only_its_own_pods(manifests):
    labels = {name_of(s): pod_of(manifests, s)["metadata"]["labels"] for s in PROCESSES}
    for (kind, name), manifest in manifests.items():
        if kind != "ConfigMap":
            selector = manifest["spec"]["selector"]
            wanted = selector.get("matchLabels", selector).items()
            assert [pod for pod in labels if wanted <= labels[pod].items()] == [name]


@pytest.mark.parametrize("service", PROCESSES)
def test_a_running_service_passes_its_pods_probes(manifests, composed, depot, service):
    (container,) = pod_of(manifests, service)["spec"]["containers"]
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        # The kubelet sends no token, and the pod's own address as the Host.
        asked = container[probe]["httpGet"]
        url = composed.url(service, ports_of(container)[asked["port"]]) + asked["path"]
        assert composed.http.get(url, headers={"Host": "pod.example"}).status_code == 200


@pytest.mark.parametrize("service", PROCESSES)
def test_the_port_that_is_scraped_needs_no_token_and_those_of_services_do(
    manifests, composed, depot, service
):
    load = YAML(typ="safe").load
    (endpoint,) = load(DEPLOY / "kubernetes/pod-monitor.yaml")["spec"]["podMetricsEndpoints"]
    job, _ = load(DEPLOY / "prometheus/kubernetes.yml")["scrape_configs"]
    assert job["relabel_configs"][0]["regex"] == f"{endpoint['port']};Running"
    ports = ports_of(*pod_of(manifests, service)["spec"]["containers"])

    def scrape(port):
        return composed.http.get(composed.url(service, port) + "/metrics")

    assert f'component="{component_of(service)}"' in scrape(ports[endpoint["port"]]).text
    exposed = manifests.get(("Service", name_of(service)), {"spec": {"ports": []}})["spec"]["ports"]
    public = [ports[one["targetPort"]] for one in exposed]
    public += [one["target"] for one in composed.services[service].get("ports", [])]
    expected = [401, 401] if service in ("gateway", "query") else []
    assert [scrape(port).status_code for port in public] == expected


def test_values_are_scraped_from_the_query_service_as_compose_scrapes_them(manifests):
    load = YAML(typ="safe").load
    composed, plain = (
        load(DEPLOY / "prometheus" / name)["scrape_configs"][1]
        for name in ("prometheus.yml", "kubernetes.yml")
    )
    service = manifests["Service", "playfold-query"]
    (port,) = service["spec"]["ports"]
    address = "{name}.{namespace}.svc:{port}".format(**service["metadata"], port=port["port"])
    *steps, last = composed["relabel_configs"]
    assert plain["relabel_configs"] == [*steps, last | {"replacement": address}]

    operator = load(DEPLOY / "kubernetes/scrape-values.yaml")["spec"]
    naming, *relabelings = (
        {to_snake(field): value for field, value in step.items()}
        for step in operator["relabelings"]
    )
    assert naming == {"target_label": "job", "replacement": composed["job_name"]}
    assert plain["job_name"] == composed["job_name"]
    assert relabelings == plain["relabel_configs"]
    assert operator["staticConfigs"] == plain["static_configs"]
