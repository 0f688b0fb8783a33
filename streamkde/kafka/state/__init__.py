"""What a learner keeps in Kafka and on disk, and how it carries on from there."""
