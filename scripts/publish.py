"""Export a model, check the export, and upload it to the Hugging Face Hub in one commit."""

from export_arguments import CARD_DIRECTORY, build_export_parser

from hf_lac.hub.publish import publish_model


def main() -> None:
    parser = build_export_parser(__doc__)
    parser.add_argument("repo_id", help="such as your-name/hf-lac")
    parser.add_argument("--public", action="store_true", help="the repository is to be public, not private")
    parser.add_argument("--space", action="store_true", help="publish the demo as a Space instead of the model")
    arguments = parser.parse_args()
    options = {"public": arguments.public, "space": arguments.space, "onnx": arguments.onnx}
    try:
        print(publish_model(arguments.repo_id, arguments.model, CARD_DIRECTORY, test_files=arguments.test, **options))
    except (ValueError, OSError) as error:
        raise SystemExit(f"error: {error}") from None


if __name__ == "__main__":
    main()
