import pytest
from opentelemetry.sdk.metrics.export import AggregationTemporality

from serve_app.telemetry.histograms import Histogram, HistogramProducer


def exported(producer):
    return [
        (point.count, point.sum, list(point.bucket_counts[:2]))
        for scope in producer.produce()
        for metric in scope.metrics
        for point in metric.data.data_points
    ]


@pytest.mark.parametrize(
    ("temporality", "second", "third"),
    [
        (AggregationTemporality.CUMULATIVE, [(3, 5, [1, 2])], [(3, 5, [1, 2])]),
        (AggregationTemporality.DELTA, [(1, 2, [0, 1])], []),
    ],
)
def test_a_bound_is_in_its_own_bucket_and_an_export_is_what_the_reader_asked_for(
    temporality, second, third
):
    histogram = Histogram("batch_size", {})
    producer = HistogramProducer(lambda: [histogram], temporality)
    assert histogram.bounds[:2] == (1, 2) and exported(producer) == []
    histogram.observe(1)
    histogram.observe(2)
    assert exported(producer) == [(2, 3, [1, 1])]
    histogram.observe(2)
    assert (exported(producer), exported(producer)) == (second, third)
