"""Write a complete model directory that AutoModel loads with only torch and transformers."""

from pathlib import Path

from export_arguments import CARD_DIRECTORY, build_export_parser

from hf_lac.hub.export import export_model


def main() -> None:
    parser = build_export_parser(__doc__)
    parser.add_argument("output_directory", type=Path)
    arguments = parser.parse_args()
    options = {"test_files": arguments.test, "onnx": arguments.onnx}
    try:
        export_model(arguments.model, arguments.output_directory, CARD_DIRECTORY, **options)
    except (ValueError, OSError) as error:
        raise SystemExit(f"error: {error}") from None
    print(f"The model is in {arguments.output_directory}")


if __name__ == "__main__":
    main()
