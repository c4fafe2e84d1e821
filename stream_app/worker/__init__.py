"""The Faust service that classifies what arrives in Kafka."""
