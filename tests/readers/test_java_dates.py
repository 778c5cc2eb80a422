"""Each value and each refusal here is that of Java 17's SimpleDateFormat, not lenient and in UTC."""

import pytest

import nearkin as nk

READ = [
    ("y-M-d", "2024-1-5", "2024-01-05T00:00:00"),
    ("y-M-d", "99-12-31", "1999-12-31T00:00:00"),
    ("dd/MM/yy", "23/04/55", "1955-04-23T00:00:00"),
    ("dd/MM/yy", "23/04/2055", "2055-04-23T00:00:00"),
    ("yyyyMMddHHmm", "202401312359", "2024-01-31T23:59:00"),
    ("yyyy-MM-dd kk:mm", "2024-01-05 24:30", "2024-01-05T00:30:00"),
    ("yyyy-MM-dd kk:mm", "2024-01-05 13:30", "2024-01-05T13:30:00"),
    ("yyyy-MM-dd KK:mm a", "2024-01-05 00:30 PM", "2024-01-05T12:30:00"),
    ("yyyy-MM-dd h 'o''clock' a", "2024-01-05 12 o'clock am", "2024-01-05T00:00:00"),
    ("yyyy-MM-dd'T'HH:mm:ss", "2024-01-05T10:00:00Z", "2024-01-05T10:00:00"),
    ("yyyy-MM-dd'T'HH:mm:ss'Z'", "2024-01-05T10:00:00Z", "2024-01-05T10:00:00"),
    ("yyyy-MM-dd'T'HH:mm:ssZ", "2024-01-05T10:00:00-0130", "2024-01-05T11:30:00"),
    ("yyyy-MM-dd'T'HH:mm:ssX", "2024-01-05T10:00:00+02", "2024-01-05T08:00:00"),
    ("yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "2024-01-05T10:00:00.250Z", "2024-01-05T10:00:00.250000"),
    ("yyyy-MM-dd ss.S", "2024-01-05 01.5", "2024-01-05T00:00:01.005000"),
    ("EEE MMM dd HH:mm:ss zzz yyyy", "Fri Jan 05 10:00:00 PST 2024", "2024-01-05T18:00:00"),
    ("d MMM yyyy G", "5 JANUARY 2024 AD", "2024-01-05T00:00:00"),
    ("d MMMM yyyy z", "5 Feb 2024 GMT+1:00", "2024-02-04T23:00:00"),
    ("yyyy.D", "2024.366", "2024-12-31T00:00:00"),
]
REFUSED = [
    ("yyyy-MM-dd", "2023-02-29"),
    ("yyyy-MM-dd kk", "2024-01-05 0"),
    ("yyyy-MM-dd hh", "2024-01-05 13"),
    ("yyyy.D", "2023.366"),
    ("yyyy-MM-dd HH:mm", "2024-01-05"),
]


def arff(pattern, text):
    return f'@relation r\n@attribute d date "{pattern}"\n@attribute y real\n@data\n"{text}",1\n'


@pytest.mark.parametrize(("pattern", "text", "date"), READ)
def test_what_java_reads(saved, read, pattern, text, date):
    assert read(saved(arff(pattern, text), "x.arff"))[0]["d"][0].isoformat() == date


@pytest.mark.parametrize(("pattern", "text"), REFUSED)
def test_what_java_refuses(saved, pattern, text):
    with pytest.raises(nk.NearkinError, match="line 5: .*is not a date like"):
        nk.read(saved(arff(pattern, text), "x.arff"))


def test_text_past_the_pattern_is_left_out_with_a_notice(saved, read):
    X, _, notices = read(saved(arff("yyyy-MM-dd", "2024-01-05 10:00"), "x.arff"))
    assert X["d"][0].hour == 0
    assert "left out the '10:00'" in notices
