import pytest
from hypothesis import given
from hypothesis import strategies as st

from heapwatch_producers.jvm.discovery.flags import log_flags
from heapwatch_producers.jvm.naming import launcher_parts, service_of_command, service_of_main


@pytest.mark.parametrize(
    ("flags", "file_name", "descriptors"),
    [
        ("-Xmx1g", None, set()),
        ("-Xlog:gc", None, {1}),
        ("-Xlog", None, {1}),
        ("-Xlog:gc*=debug::time -Xmx1g", None, {1}),
        ("-Xlog:class+load,gc+age=trace:stderr", None, {2}),
        ("-Xlog:gc:file=/dev/stdout", None, {1}),
        ("-Xlog:gc=off -Xlog:class+load -Xlog:all=warning:stderr -Xlog:async", None, set()),
        ("-Xlog:gc -Xlog:disable", None, set()),
        ("-verbose:gc", None, {1}),
        ("-XX:+PrintGCDetails -Xloggc:/var/log/gc.log", "gc.log.3.current", set()),
        ("-Xlog:gc*,safepoint:logs/gc.log:utctime:filecount=32,filesize=64m", "gc.log", set()),
        ("-Xlog:gc:file=/var/log/gc-%p-%t.log:time", "gc-12-2026-01-02_03-04-05.log", set()),
        ('-Xlog:gc:file="/my logs/a:b.log" -Xlog:safepoint', "a:b.log", {1}),
    ],
)
def test_where_flags_send_the_log(flags, file_name, descriptors):
    found = log_flags(flags)
    assert found.descriptors == descriptors
    assert [bool(pattern.fullmatch(file_name)) for pattern in found.names] == [True] * bool(file_name)


@pytest.mark.parametrize(
    ("arguments", "service"),
    [
        (["-Xmx1g", "-cp", "secret", "shop.Main", "secret"], "shop.Main"),
        (["-jar", "/opt/my apps/orders-1.2.3-SNAPSHOT.jar", "secret.jar"], "orders"),
        (
            ["--add-opens", "secret/secret=ALL", "--enable-preview", "-m", "shop/shop.Main", "secret"],
            "shop.Main",
        ),
        (["--module=shop/shop.Main", "secret"], "shop.Main"),
        (["--source", "17", "tools/Report.java", "secret"], "Report"),
        (["@flags", "secret"], "java"),
        (["--unknown-switch", "-Dkey=secret", "secret"], "java"),
    ],
)
def test_only_the_main_class_or_jar_names_a_service(arguments, service):
    assert service_of_main(launcher_parts(arguments)[1]) == service


@pytest.mark.parametrize(
    ("command", "service"),
    [
        ("kafka.Kafka secret.jar", "kafka.Kafka"),
        ("C:\\apps\\orders.jar secret", "orders"),
        ("jdk.compiler/com.sun.tools.javac.launcher.SourceLauncher a/Report.java secret", "Report"),
        ("", "java"),
    ],
)
def test_only_the_first_word_of_the_command_names_a_service(command, service):
    assert service_of_command(command) == service


@given(
    st.lists(
        st.sampled_from(["-Xlog:", "-Xloggc:", "gc", "%p", '"', ":", "(", " ", "/"]) | st.text(max_size=3)
    )
)
def test_any_flags_are_understood_or_passed_over(parts):
    assert log_flags("".join(parts)).descriptors <= {1, 2}
    assert " " not in service_of_command("".join(parts))
