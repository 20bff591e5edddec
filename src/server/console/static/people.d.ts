// The parts of proto/rlrc/v1 that are about people and photos, as JSON.

interface Subject {
  id: string;
  name: string;
  externalId: string;
  sampleCount: number;
  createTime: string;
  expireTime?: string;
  metadata: Record<string, string>;
}

/** A person as a visit, a candidate or a row of attendance names them. */
interface Mention {
  subject: string;
  subjectId: string;
  externalId: string;
}

interface Candidate extends Mention {}

interface Sample {
  id: string;
  quality: number;
  createTime: string;
  crop: string;
  fitsBetter: string;
  fitsBetterId: string;
}

interface Correction {
  id: string;
  createTime: string;
  crop: string;
  samplesSetAside: number;
}

interface StoredFace {
  id: string;
  createTime: string;
  quality: number;
  crop: string;
  rejected: boolean;
  embedding: number[];
  model: string;
}

interface Verdict {
  outcome: string;
  message: string;
  sampleId: string;
}

interface StillFace extends Face, Mention {
  quality: number;
  candidates: Candidate[];
  flaw: `FLAW_${"UNSPECIFIED" | "TOO_SMALL" | "BLURRED" | "TURNED_AWAY"}`;
}

/** A photo as the daemon sees it: upright, with its faces from left to right. */
interface Still extends Scene {
  faces: StillFace[];
  threshold: number;
  picture: HTMLImageElement;
}

interface SubjectChange {
  newName?: string;
  newExternalId?: string;
  expireTime?: string;
  neverExpire?: boolean;
  metadata?: Record<string, string>;
}

interface EnrollOptions {
  faceBox?: Box;
  force?: boolean;
}

/** People are addressed by id alone, so that no call can create one or reach a namesake. */
type OfPerson = InGallery & { subjectId: string };
type Enrolled = { subject?: Subject; verdicts: Verdict[] };

interface Methods {
  "GalleryService/CreateSubject": [InGallery & { subject: string; externalId: string }, { subject: Subject }];
  "GalleryService/GetSubject": [OfPerson | (InGallery & { subject: string }), { subject: Subject }];
  "GalleryService/ListSubjects": [
    InGallery & Paged & { query: string; skip?: number },
    { subjects: Subject[]; nextPageToken: string; totalSize: string },
  ];
  "GalleryService/UpdateSubject": [OfPerson & SubjectChange, { subject: Subject }];
  "GalleryService/MergeSubjects": [
    OfPerson & { intoSubjectId: string; force: boolean },
    { subject: Subject },
  ];
  "GalleryService/ExportSubject": [
    OfPerson & Paged,
    {
      subject: Subject;
      faces: StoredFace[];
      changes: { time: string; actor: string; action: string }[];
      nextPageToken: string;
    },
  ];
  "GalleryService/DeleteSubject": [OfPerson, object];
  "GalleryService/Enroll": [OfPerson & EnrollOptions & { images: Photo[] }, Enrolled];
  "GalleryService/ListSamples": [
    OfPerson & Paged & { crops?: boolean; check?: boolean; sampleIds?: string[] },
    { samples: Sample[]; nextPageToken: string },
  ];
  "GalleryService/DeleteSample": [OfPerson & { sampleId: string }, object];
  "GalleryService/ListCorrections": [
    OfPerson & Paged & { crops: boolean },
    { corrections: Correction[]; nextPageToken: string },
  ];
  "GalleryService/UndoCorrection": [OfPerson & { correctionId: string }, object];
  "RecognitionService/Identify": [
    InGallery & { image: Photo; liveness: LivenessRule; preview: true },
    Omit<Still, "picture"> & { preview: string },
  ];
}
